"""Four blocks of 3×3 convolution, batch norm, leaky ReLU and 2×2 max-pooling, as in MAML++.

Three rearrangements save time and change no value. The convolutions have no bias, which batch norm
would cancel. Pooling comes before the activation, which is increasing. The first and largest batch
norm is folded into its filters, since its statistics follow from those of the input's patches.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.models.initial import xavier
from pc.models.kernels import Kernels, Weights

BLOCKS = 4
FILTERS = tuple(f"conv.{block}" for block in range(BLOCKS))
EPSILON = 1e-5

Statistics = list[tuple[Tensor, Tensor]]  # for each block, its channels' mean and 1 / deviation


class Patches(NamedTuple):
    """Images as the first block reads them. They hold no weights, so every pass over a set shares them."""

    values: Tensor  # (image, 1 + 9 × channel, pixel); the first entry is 1, to carry a bias
    mean: Tensor
    covariance: Tensor
    width: int


def feature_size(shape: tuple[int, int, int], filters: int) -> int:
    height, width, _ = shape
    return (height >> BLOCKS) * (width >> BLOCKS) * filters


def initial_weights(channels: int, filters: int, norm_sets: int, generator: torch.Generator) -> Weights:
    weights = {}
    for name, inputs in zip(FILTERS, (channels, filters, filters, filters), strict=True):
        weights[name] = xavier((3, 3, inputs, filters), generator)
    size = (norm_sets, BLOCKS, filters)
    return weights | {"norm.scale": torch.ones(size), "norm.shift": torch.zeros(size)}


def patches(images: Tensor) -> Patches:
    """Unfold (image, channel, height, width)."""
    count, _, height, width = images.shape
    padded = F.pad(images, (1, 1, 1, 1))
    shifted = [padded[:, :, y : y + height, x : x + width] for y in range(3) for x in range(3)]
    values = torch.cat([torch.ones_like(images[:, :1]), *shifted], dim=1).flatten(2)
    moments = torch.bmm(values, values.mT).sum(0) / (count * height * width)
    mean = moments[0, 1:]
    return Patches(values, mean, moments[1:, 1:] - torch.outer(mean, mean), width)


def features(
    weights: Weights, norm_set: int, images: Patches, kernels: Kernels, given: Statistics | None = None
) -> tuple[Tensor, Statistics]:
    """(image, feature), and the statistics that normalised them: the batch's own unless given.

    The statistics are for evaluation. No gradient flows back through them from another batch.
    """
    scale, shift = weights["norm.scale"][norm_set].unbind(), weights["norm.shift"][norm_set].unbind()

    first = weights[FILTERS[0]].flatten(0, 2)
    if given:
        mean, inverse = given[0]
    else:
        variance = (first * (images.covariance @ first)).sum(0).clamp(min=0)
        mean, inverse = images.mean @ first, torch.rsqrt(variance + EPSILON)
    gain = scale[0] * inverse
    folded = torch.cat([(shift[0] - gain * mean)[None], gain * first])
    x = F.leaky_relu(kernels.pooled_product(images.values, folded, images.width))
    statistics = [(mean, inverse)]

    for block in range(1, BLOCKS):
        x = kernels.convolve(x, weights[FILTERS[block]])
        if given:
            mean, inverse = given[block]
            gain = scale[block] * inverse
            x = torch.addcmul(shift[block] - gain * mean, x, gain)
        else:
            x, mean, inverse = torch.native_batch_norm(
                x.movedim(3, 1), scale[block], shift[block], None, None, True, 0.0, EPSILON
            )
            x = x.movedim(1, 3)
        x = F.leaky_relu(kernels.pool(x))
        statistics.append((mean, inverse))
    return x.flatten(1), statistics
