"""The operations whose best form depends on how a task is run. Every form gives the same values.

Images are (image, height, width, channel) and filters are (3, 3, in, out) throughout.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.models import winograd

Weights = dict[str, Tensor]
_CACHE_FLOATS = 2**20  # what a core works on at a time, so that one operation's output is warm for the next


@dataclass(frozen=True)
class Kernels:
    convolve: Callable[[Tensor, Tensor], Tensor]  # 3×3, padded
    pool: Callable[[Tensor], Tensor]  # 2×2 maximum
    pooled_product: Callable[[Tensor, Tensor, int], Tensor]  # see _pooled_product
    vjp: Callable[..., Any]  # as torch.func.vjp with has_aux, for a function of one dict


def _convolve(images: Tensor, filters: Tensor) -> Tensor:
    return F.conv2d(images.movedim(3, 1), filters.permute(3, 2, 0, 1), padding=1).movedim(1, 3)


def _pool(images: Tensor) -> Tensor:
    return F.max_pool2d(images.movedim(3, 1), 2).movedim(1, 3)


def _pooled_product(
    patches: Tensor, filters: Tensor, width: int, pool: Callable[[Tensor], Tensor] = _pool
) -> Tensor:
    """Convolve, given (image, patch entry, pixel) patches and (patch entry, out) filters, then pool."""
    return pool(torch.bmm(patches.mT, filters.expand(len(patches), -1, -1)).unflatten(1, (-1, width)))


def _func_vjp(function: Callable[[Weights], Any], inputs: Weights) -> Any:
    return torch.func.vjp(function, inputs, has_aux=True)


def _autograd_vjp(function: Callable[[Weights], Any], inputs: Weights) -> Any:
    """Cheaper than torch.func, for each operation and to import, but it cannot run under vmap."""
    with torch.enable_grad():
        # Aliases make these partial derivatives, even where one input was computed from another.
        aliases = {
            name: value.view_as(value) if value.requires_grad else value.detach().requires_grad_()
            for name, value in inputs.items()
        }
        output, extra = function(aliases)

    def pull_back(cotangent: Tensor, **graph: bool) -> tuple[Weights]:
        gradients = torch.autograd.grad(output, list(aliases.values()), cotangent, **graph)
        return (dict(zip(aliases, gradients, strict=True)),)

    return output, pull_back, extra


class _LeanPool(torch.autograd.Function):
    """Max-pooling that keeps the winners' places for the backward pass, and not its whole input."""

    @staticmethod
    def forward(ctx: Any, images: Tensor) -> Tensor:
        pooled, winners = F.max_pool2d(images.movedim(3, 1), 2, return_indices=True)
        ctx.shape = images.shape
        if ctx.needs_input_grad[0]:
            ctx.save_for_backward(winners.int())
        return pooled.movedim(1, 3)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        like = gradient.new_empty(ctx.shape).movedim(3, 1)
        window = ([2, 2], [2, 2], [0, 0], [1, 1], False)
        spread = torch.ops.aten.max_pool2d_with_indices_backward
        return spread(gradient.movedim(3, 1), like, *window, ctx.saved_tensors[0].long()).movedim(1, 3)


def _in_cache(function: Callable[[Tensor], Tensor], images: Tensor, floats_per_image: int) -> Tensor:
    chunks = -(-len(images) * floats_per_image // _CACHE_FLOATS)
    return function(images) if chunks == 1 else torch.cat([function(part) for part in images.chunk(chunks)])


def _cpu_convolve(images: Tensor, filters: Tensor) -> Tensor:
    tile = winograd.best_tile(*images.shape)
    if tile is None:
        return _convolve(images, filters)
    spectra = winograd.transform_filters(filters, tile)
    return _in_cache(lambda part: winograd.convolve(part, spectra, tile), images, 3 * images[0].numel())


def _cpu_pooled_product(patches: Tensor, filters: Tensor, width: int) -> Tensor:
    floats = patches.shape[2] * filters.shape[1]
    return _in_cache(lambda part: _pooled_product(part, filters, width, _LeanPool.apply), patches, floats)


PLAIN = Kernels(_convolve, _pool, _pooled_product, _autograd_vjp)
VMAP = Kernels(_convolve, _pool, _pooled_product, _func_vjp)
CPU = Kernels(_cpu_convolve, _LeanPool.apply, _cpu_pooled_product, _autograd_vjp)
