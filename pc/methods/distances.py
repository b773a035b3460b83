"""From (query, feature) and (class, feature) to (query, class): Chen's appendix A.2."""

from torch import Tensor


def euclidean(queries: Tensor, prototypes: Tensor) -> Tensor:
    """Squared."""
    return (queries[:, None] - prototypes).square().sum(2)


def cosine(queries: Tensor, prototypes: Tensor) -> Tensor:
    lengths = queries.norm(dim=1, keepdim=True) * prototypes.norm(dim=1)
    return 1 - queries @ prototypes.T / lengths.clamp(min=1e-8)


def kl(queries: Tensor, prototypes: Tensor) -> Tensor:
    """KL(query ‖ prototype) of diagonal Gaussians, whose rows hold the means and then the variances."""
    (mean, variance), (class_mean, class_variance) = queries[:, None].chunk(2, 2), prototypes.chunk(2, 1)
    spread = (variance + (mean - class_mean).square()) / class_variance
    return (spread + class_variance.log() - variance.log() - 1).sum(2) / 2


DISTANCES = {"euclidean": euclidean, "cosine": cosine, "kl": kl}
