"""3×3 convolution, in the fastest of three ways for the size at hand."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.models import kernels
from pc.models.cpu import winograd

_SMALL_FLOATS = 100_000  # below this, torch's own convolution spends most of its time on setting up


def convolve(x: Tensor, filters: Tensor) -> Tensor:
    if winograd.pays(*x.shape):
        return winograd.convolve(x, filters)
    return by_patches(x, filters) if x.numel() < _SMALL_FLOATS else kernels.convolve(x, filters)


def by_patches(x: Tensor, filters: Tensor) -> Tensor:
    count, height, width, channels = x.shape
    patches = (
        F.pad(x, (0, 0, 1, 1, 1, 1)).view(-1, channels).index_select(0, _patch_pixels(count, height, width))
    )
    return (patches.view(-1, 9 * channels) @ filters.flatten(0, 2)).view(count, height, width, -1)


@cache
def _patch_pixels(count: int, height: int, width: int) -> Tensor:
    padded = torch.arange(count * (height + 2) * (width + 2)).view(count, height + 2, width + 2)
    return padded.unfold(1, 3, 1).unfold(2, 3, 1).flatten()
