"""From (query, feature) and (class, feature) to (query, class). The first three are Chen's appendix A.2."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.models.kernels import Kernels

_STIFFNESS = 0.5  # what it costs to move every cell by a side of the map


def euclidean(queries: Tensor, prototypes: Tensor) -> Tensor:
    """Give the squared distances."""
    return (queries[:, None] - prototypes).square().sum(2)


def euclidean_logits(queries: Tensor, prototypes: Tensor) -> Tensor:
    """Give minus the squared distances, but for a constant in each row. It takes one matrix product."""
    return queries @ (2 * prototypes).T - prototypes.square().sum(1)


def cosine(queries: Tensor, prototypes: Tensor) -> Tensor:
    lengths = queries.norm(dim=1, keepdim=True) * prototypes.norm(dim=1)
    return 1 - queries @ prototypes.T / lengths.clamp(min=1e-8)


def kl(queries: Tensor, prototypes: Tensor) -> Tensor:
    """Give KL(query ‖ prototype) of diagonal Gaussians, whose rows hold the means and then the variances."""
    mean, variance = queries[:, None].chunk(2, 2)
    class_mean, class_variance = prototypes.chunk(2, 1)
    spread = (variance + (mean - class_mean).square()) / class_variance
    return (spread + class_variance.log() - variance.log() - 1).sum(2) / 2


def local(queries: Tensor, prototypes: Tensor, cells: tuple[int, int], kernels: Kernels) -> Tensor:
    """Give one minus the product of two unit maps, once each cell has paid to move to its best match.

    Cells may share a match, so it can be negative.
    """
    sides = (torch.arange(side, dtype=queries.dtype, device=queries.device) / side for side in cells)
    places = torch.cartesian_prod(*sides)
    costs = _STIFFNESS * euclidean(places, places) / len(places)
    queries, prototypes = (
        F.normalize(rows).unflatten(1, (len(places), -1)) for rows in (queries, prototypes)
    )
    return 1 - kernels.best_matches(queries, prototypes, costs) / 2


DISTANCES = {"euclidean": euclidean, "cosine": cosine, "kl": kl}
