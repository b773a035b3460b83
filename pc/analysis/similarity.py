"""Intra-class similarity (ProtoContext, section 4)."""

from torch import Tensor
from torch.nn import functional as F

from pc.methods.heads import prototypes


def mean_angle(features: Tensor, targets: Tensor) -> Tensor:
    """The mean angle, in radians, between a sample's features and its class's prototype."""
    cosines = F.cosine_similarity(features, targets @ prototypes(features, targets))
    return cosines.clamp(-1, 1).acos().mean()
