"""Batch norm, pooling and the activation, without storing anything in between."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from pc.models.cpu.loops import compiled
from pc.models.kernels import EPSILON, SLOPE, Statistics


def finish_block(
    x: Tensor, scale: Tensor, shift: Tensor, given: Statistics | None
) -> tuple[Tensor, Statistics]:
    x, scale, shift = x.contiguous(), scale.contiguous(), shift.contiguous()
    if given:
        return _pooled(x, *given, scale, shift)[0], given
    statistics = x.new_empty(x.shape[3]), x.new_empty(x.shape[3])
    _measure(len(scale), x, *statistics)
    return _FinishBlock.apply(x, scale, shift, statistics), statistics


class _FinishBlock(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, own: Statistics) -> Tensor:
        output, winners = _pooled(x, *own, scale, shift)
        ctx.save_for_backward(x, *own, scale, output, winners)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, mean, *_ = saved = ctx.saved_tensors
        gradients = torch.empty_like(x), torch.empty_like(mean), torch.empty_like(mean)
        _backward(len(mean), *saved, gradient.contiguous(), *gradients)
        return (*gradients, None)


def _pooled(x: Tensor, mean: Tensor, inverse: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    count, height, width, channels = x.shape
    output = x.new_empty(count, height // 2, width // 2, channels)
    winners = torch.empty_like(output, dtype=torch.uint8)
    _forward(channels, x, mean, inverse, scale, shift, output, winners)
    return output, winners


@compiled
def _measure(channels: int, x: ndarray, mean: ndarray, inverse: ndarray) -> None:
    pixels = x.reshape(-1, channels)
    sums, squares = np.zeros(channels), np.zeros(channels)  # float64, since the variance is their difference
    for pixel in range(len(pixels)):
        for c in range(channels):
            value = np.float64(pixels[pixel, c])
            sums[c] += value
            squares[c] += value * value
    for c in range(channels):
        average = sums[c] / len(pixels)
        mean[c], inverse[c] = average, 1 / np.sqrt(abs(squares[c] / len(pixels) - average**2) + EPSILON)


@compiled
def _forward(
    channels: int,
    x: ndarray,
    mean: ndarray,
    inverse: ndarray,
    scale: ndarray,
    shift: ndarray,
    output: ndarray,
    winners: ndarray,
) -> None:
    count, height, width, _ = output.shape
    slope = x.dtype.type(SLOPE)
    for n, i, j in np.ndindex(count, height, width):
        for c in range(channels):
            gain = scale[c] * inverse[c]
            best, winner = gain * (x[n, 2 * i, 2 * j, c] - mean[c]), 0
            for corner in range(1, 4):
                value = gain * (x[n, 2 * i + corner // 2, 2 * j + corner % 2, c] - mean[c])
                if value > best:
                    best, winner = value, corner
            best += shift[c]
            output[n, i, j, c], winners[n, i, j, c] = best if best > 0 else slope * best, winner


@compiled
def _backward(
    channels: int,
    x: ndarray,
    mean: ndarray,
    inverse: ndarray,
    scale: ndarray,
    output: ndarray,
    winners: ndarray,
    gradient: ndarray,
    for_x: ndarray,
    for_scale: ndarray,
    for_shift: ndarray,
) -> None:
    count, height, width, _ = output.shape
    slope, zero = x.dtype.type(SLOPE), x.dtype.type(0)
    passed = np.empty(output.shape, x.dtype)  # the gradient below the activation
    sums, products = np.zeros(channels), np.zeros(channels)
    for n, i, j in np.ndindex(count, height, width):
        for c in range(channels):
            g = gradient[n, i, j, c] if output[n, i, j, c] > 0 else slope * gradient[n, i, j, c]
            won = zero
            for corner in range(4):
                value = x[n, 2 * i + corner // 2, 2 * j + corner % 2, c]
                won = value if winners[n, i, j, c] == corner else won
            passed[n, i, j, c] = g
            sums[c] += g
            products[c] += g * (won - mean[c])

    # Through the statistics, every pixel gets `base + tilt * (x - mean)`. A winner gets its own share too.
    gain, base, tilt = np.empty((3, channels), x.dtype)
    for c in range(channels):
        for_shift[c], for_scale[c], gain[c] = sums[c], products[c] * inverse[c], scale[c] * inverse[c]
        share = -gain[c] * channels / x.size
        base[c], tilt[c] = share * sums[c], share * for_scale[c] * inverse[c]
    for n, i, j in np.ndindex(x.shape[:3]):
        for c in range(channels):
            for_x[n, i, j, c] = base[c] + tilt[c] * (x[n, i, j, c] - mean[c])
        if i // 2 < height and j // 2 < width:  # pooling drops an odd last row or column
            winner, share_of = winners[n, i // 2, j // 2], passed[n, i // 2, j // 2]
            place = np.uint8(2 * (i % 2) + j % 2)
            for c in range(channels):
                own = gain[c] * share_of[c]
                for_x[n, i, j, c] += own if winner[c] == place else zero
