"""The operations that our own models are made of, written plainly. pc.models.cpu has faster twins of them.

Activations are (image, height, width, channel) and filters are (3, 3, in, out) throughout.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

Weights = dict[str, Tensor]
Statistics = tuple[Tensor, Tensor]  # each channel's mean and 1 / deviation

SLOPE = 0.01  # of the leaky ReLU
EPSILON = 1e-5  # of batch norm
_MOST_PRODUCTS = 2**25  # at a time


def patch_moments(images: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the covariance of the padded 3×3 patches of (image, channel, height, width)."""
    count, _, height, width = images.shape
    padded = F.pad(images, (1, 1, 1, 1))
    patches = torch.cat(
        [padded[:, :, y : y + height, x : x + width] for y in range(3) for x in range(3)], 1
    ).flatten(2)
    mean = patches.mean((0, 2))
    return mean, torch.bmm(patches, patches.mT).sum(0) / (count * height * width) - torch.outer(mean, mean)


def first_block(images: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
    """Convolve (image, channel, height, width), add the bias, pool and activate."""
    return _activate(_pool(convolve(images.movedim(1, 3).contiguous(), filters)) + bias)


def convolve(x: Tensor, filters: Tensor) -> Tensor:
    return F.conv2d(x.movedim(3, 1), filters.permute(3, 2, 0, 1), padding=1).movedim(1, 3)


def finish_block(
    x: Tensor, scale: Tensor, shift: Tensor, given: Statistics | None
) -> tuple[Tensor, Statistics]:
    """Batch norm, with the batch's own statistics unless others are given. Then pool and activate."""
    if given:
        return _activate(_pool((x - given[0]) * (given[1] * scale) + shift)), given
    x, mean, inverse = torch.native_batch_norm(x.movedim(3, 1), scale, shift, None, None, True, 0.0, EPSILON)
    return _activate(_pool(x.movedim(1, 3))), (mean, inverse)


def _pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x.movedim(3, 1), 2).movedim(1, 3)


def _activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE)


def best_matches(queries: Tensor, others: Tensor, costs: Tensor) -> Tensor:
    """(query, other), from two sets of (map, cell, feature) and the (cell, cell) cost of each pairing.

    Every cell of either map picks its best partner in the other. This sums their products less costs.
    """
    rows = max(1, _MOST_PRODUCTS // (len(others) * costs.numel()))
    parts = (torch.einsum("qif,ojf->qoij", part, others) - costs for part in queries.split(rows))
    return torch.cat([values.amax(3).sum(2) + values.amax(2).sum(2) for values in parts])


def autograd_vjp(function: Callable[[Weights], Any], inputs: Weights) -> Any:
    """As torch.func.vjp with has_aux. It costs less to run and to import, but cannot run under vmap."""
    with torch.enable_grad():
        # Aliases make these partial derivatives, even where one input was computed from another.
        aliases = {
            name: value.view_as(value) if value.requires_grad else value.detach().requires_grad_()
            for name, value in inputs.items()
        }
        output, extra = function(aliases)

    def pull_back(cotangent: Tensor, **graph: bool) -> tuple[Weights]:
        gradients = torch.autograd.grad(
            output, list(aliases.values()), cotangent, materialize_grads=True, **graph
        )
        return (dict(zip(aliases, gradients, strict=True)),)

    return output, pull_back, extra


@dataclass(frozen=True)
class Kernels:
    """An executor's choice among forms that give the same values."""

    patch_moments: Callable[[Tensor], tuple[Tensor, Tensor]]
    first_block: Callable[[Tensor, Tensor, Tensor], Tensor]
    convolve: Callable[[Tensor, Tensor], Tensor]
    finish_block: Callable[[Tensor, Tensor, Tensor, Statistics | None], tuple[Tensor, Statistics]]
    best_matches: Callable[[Tensor, Tensor, Tensor], Tensor]
    vjp: Callable[[Callable[[Weights], Any], Weights], Any]


PLAIN = Kernels(patch_moments, first_block, convolve, finish_block, best_matches, autograd_vjp)
VMAP = replace(PLAIN, vjp=lambda function, inputs: torch.func.vjp(function, inputs, has_aux=True))
