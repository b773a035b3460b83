"""Four blocks of 3×3 convolution, batch norm, leaky ReLU and 2×2 max-pooling, as in MAML++.

Three rearrangements save time and change no value. The convolutions have no bias, which batch norm
would cancel. Pooling comes before the activation, which is increasing. The first and largest batch
norm is folded into its filters, since its statistics follow from those of the input's patches.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from pc.models.initial import xavier
from pc.models.kernels import EPSILON, Kernels, Statistics, Weights

BLOCKS = 4
FILTERS = tuple(f"conv.{block}" for block in range(BLOCKS))
STATISTICS = "norm.statistics"  # (block, mean or 1 / deviation, filter), where they are not each batch's own


class Images(NamedTuple):
    """A set of images with the moments of its patches. They hold no weights, so every pass shares them."""

    pixels: Tensor  # (image, channel, height, width)
    mean: Tensor
    covariance: Tensor


def initial_weights(channels: int, filters: int, norm_sets: int, generator: torch.Generator) -> Weights:
    weights = {}
    for name, inputs in zip(FILTERS, (channels, filters, filters, filters), strict=True):
        weights[name] = xavier((3, 3, inputs, filters), generator)
    size = (norm_sets, BLOCKS, filters)
    return weights | {"norm.scale": torch.ones(size), "norm.shift": torch.zeros(size)}


def features(
    weights: Weights, norm_set: int, images: Images, kernels: Kernels, given: list[Statistics] | None = None
) -> tuple[Tensor, list[Statistics]]:
    """(image, feature), and each block's statistics: the batch's own unless given.

    Given statistics are for evaluation, and such a pass has no gradient.
    """
    scale, shift = weights["norm.scale"][norm_set].unbind(), weights["norm.shift"][norm_set].unbind()

    first = weights[FILTERS[0]]
    if given:
        mean, inverse = given[0]
    else:
        taps = first.flatten(0, 2)
        variance = (taps * (images.covariance @ taps)).sum(0).clamp(min=0)
        mean, inverse = images.mean @ taps, torch.rsqrt(variance + EPSILON)
    gain = scale[0] * inverse
    x, statistics = (
        kernels.first_block(images.pixels, gain * first, shift[0] - gain * mean),
        [(mean, inverse)],
    )

    for block in range(1, BLOCKS):
        x = kernels.convolve(x, weights[FILTERS[block]])
        x, used = kernels.finish_block(x, scale[block], shift[block], given[block] if given else None)
        statistics.append(used)
    return x.flatten(1), statistics


def prepare(pixels: Tensor, kernels: Kernels) -> Images:
    return Images(pixels, *kernels.patch_moments(pixels))
