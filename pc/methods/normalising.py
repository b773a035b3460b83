"""The centring and scaling of (sample, feature) features that several methods begin with."""

from torch import Tensor
from torch.nn import functional as F

from pc.methods.learner import BASE_MEAN
from pc.models.kernels import Weights


def centre_of(weights: Weights, support: Tensor) -> Tensor:
    """Give the training images' mean feature, which supervised training stores, or else the support set's."""
    return weights[BASE_MEAN] if BASE_MEAN in weights else support.mean(0)


def centred_unit(features: Tensor, centre: Tensor) -> Tensor:
    return F.normalize(features - centre)
