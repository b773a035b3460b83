"""The first block. Its output is the largest by far, so it is pooled as it is computed and never stored."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from pc.models.cpu.loops import compiled, inline
from pc.models.kernels import SLOPE

_STRIP = 7  # rows of patches that fit in the nearest caches


def patch_moments(images: Tensor) -> tuple[Tensor, Tensor]:
    size = 9 * images.shape[1] + 1
    sums = torch.zeros(size, size, dtype=torch.float64)
    _sum_patch_products(images.shape[1], _padded(images), sums)
    moments = sums / sums[-1, -1]
    mean = moments[-1, :-1]
    return mean.to(images.dtype), (moments[:-1, :-1] - torch.outer(mean, mean)).to(images.dtype)


class _FirstBlock(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
        count, _, height, width = images.shape
        padded, output = _padded(images), images.new_empty(count, height // 2, width // 2, len(bias))
        winners = torch.empty_like(output, dtype=torch.uint8)
        _forward(len(bias), padded, filters.contiguous(), bias.contiguous(), output, winners)
        ctx.save_for_backward(padded, output, winners)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        padded, output, winners = ctx.saved_tensors
        for_filters, for_bias = (
            output.new_zeros(3, 3, padded.shape[1], output.shape[3]),
            output.new_zeros(output.shape[3]),
        )
        _backward(output.shape[3], padded, output, winners, gradient.contiguous(), for_filters, for_bias)
        return None, for_filters, for_bias


first_block = _FirstBlock.apply


def _padded(images: Tensor) -> Tensor:
    return F.pad(images, (1, 1, 1, 1)).contiguous()


@inline
def _four(row: ndarray, x: int) -> tuple:
    return row[x], row[x + 1], row[x + 2], row[x + 3]


@inline
def _window(plane: ndarray, y: int, x: int) -> tuple:
    """The 4×4 pixels under one pooled output, as values, which the compiler keeps out of the loops."""
    return _four(plane[y], x), _four(plane[y + 1], x), _four(plane[y + 2], x), _four(plane[y + 3], x)


@compiled
def _forward(
    channels: int, padded: ndarray, filters: ndarray, bias: ndarray, output: ndarray, winners: ndarray
) -> None:
    count, height, width, _ = output.shape
    sums, slope = np.empty((4, channels), output.dtype), output.dtype.type(SLOPE)
    for n, y, x in np.ndindex(count, height, width):
        sums[:] = 0
        for colour in range(padded.shape[1]):
            pixels = _window(padded[n, colour], 2 * y, 2 * x)
            for c in range(channels):
                s0, s1, s2, s3 = sums[0, c], sums[1, c], sums[2, c], sums[3, c]
                for i in range(3):
                    for j in range(3):
                        tap = filters[i, j, colour, c]
                        s0 += tap * pixels[i][j]
                        s1 += tap * pixels[i][j + 1]
                        s2 += tap * pixels[i + 1][j]
                        s3 += tap * pixels[i + 1][j + 1]
                sums[0, c], sums[1, c], sums[2, c], sums[3, c] = s0, s1, s2, s3
        for c in range(channels):
            best, winner = sums[0, c], 0
            for corner in range(1, 4):
                if sums[corner, c] > best:
                    best, winner = sums[corner, c], corner
            best += bias[c]
            output[n, y, x, c], winners[n, y, x, c] = best if best > 0 else slope * best, winner


@compiled
def _backward(
    channels: int,
    padded: ndarray,
    output: ndarray,
    winners: ndarray,
    gradient: ndarray,
    for_filters: ndarray,
    for_bias: ndarray,
) -> None:
    count, height, width, _ = output.shape
    colours, slope, zero = padded.shape[1], output.dtype.type(SLOPE), output.dtype.type(0)
    spread = np.empty((4, channels), output.dtype)
    for n in range(count):
        # An image at a time, so that rounding does not grow with the batch.
        taps, biases = np.zeros((colours, 9, channels), output.dtype), np.zeros(channels, output.dtype)
        for y, x in np.ndindex(height, width):
            for c in range(channels):
                g = gradient[n, y, x, c] if output[n, y, x, c] > 0 else slope * gradient[n, y, x, c]
                biases[c] += g
                for corner in range(4):
                    spread[corner, c] = g if winners[n, y, x, c] == corner else zero
            for colour in range(colours):
                pixels = _window(padded[n, colour], 2 * y, 2 * x)
                for i in range(3):
                    upper, lower = pixels[i], pixels[i + 1]
                    for c in range(channels):
                        g0, g1, g2, g3 = spread[0, c], spread[1, c], spread[2, c], spread[3, c]
                        for j in range(3):
                            taps[colour, 3 * i + j, c] += (
                                g0 * upper[j] + g1 * upper[j + 1] + g2 * lower[j] + g3 * lower[j + 1]
                            )
        for c in range(channels):
            for_bias[c] += biases[c]
        for colour, tap, c in np.ndindex(colours, 9, channels):
            for_filters[tap // 3, tap % 3, colour, c] += taps[colour, tap, c]


@compiled
def _sum_patch_products(colours: int, padded: ndarray, sums: ndarray) -> None:
    """Each patch ends in a 1, which makes the last row of `sums` the plain sums and the count."""
    count, height, width = len(padded), padded.shape[2] - 2, padded.shape[3] - 2
    patches = np.ones((len(sums), _STRIP * width), padded.dtype)
    for n in range(count):
        for top in range(0, height, _STRIP):
            rows = min(_STRIP, height - top)
            for i, j, colour, y in np.ndindex(3, 3, colours, rows):
                source, target = (
                    padded[n, colour, top + y + i, j:],
                    patches[(3 * i + j) * colours + colour, y * width :],
                )
                for x in range(width):
                    target[x] = source[x]
            for a in range(len(sums)):
                for b in range(a + 1):
                    product = padded.dtype.type(0)
                    for k in range(rows * width):
                        product += patches[a, k] * patches[b, k]
                    sums[a, b] = sums[b, a] = sums[a, b] + product
