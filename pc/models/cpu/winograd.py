"""3×3 convolution with 5.4 times fewer products of channels (Lavin and Gray, 2016).

A 7×7 tile of outputs needs 9×9 inputs. Read as polynomials and evaluated at 9 points along each axis,
inputs and filters convolve by one matrix product for each of the 81 points.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from pc.models.cpu.loops import compiled, inline

TILE, POINTS = 7, 9
_CHUNK_FLOATS = 300_000  # so that each step finds the output of the one before it in cache


def pays(count: int, height: int, width: int, channels: int) -> bool:
    """A tile's transforms cost as much as 60 more channels would, and the filters' as much as 15 tiles."""
    tiled = POINTS**2 * (count * _tiles(height) * _tiles(width) * (channels + 60) + 15 * channels)
    return tiled < 0.7 * 9 * count * height * width * channels


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor) -> Tensor:
        for_inputs, for_filters, for_outputs = _transforms(x.dtype)
        spectra = (for_filters @ filters.reshape(9, -1)).view(-1, *filters.shape[2:])
        output, kept = x.new_empty(*x.shape[:3], filters.shape[3]), []
        chunks = -(-x.numel() // _CHUNK_FLOATS)
        for part, result in zip(x.contiguous().chunk(chunks), output.chunk(chunks), strict=True):
            points = _to_points(part, for_inputs)
            _from_points(result.shape[3], torch.bmm(points, spectra), for_outputs, result)
            if any(ctx.needs_input_grad):
                kept.append(points)
        ctx.chunks = chunks
        ctx.save_for_backward(spectra, *kept)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        spectra, *kept = ctx.saved_tensors
        for_inputs, for_filters, for_outputs = _transforms(gradient.dtype)
        for_x, for_spectra = (
            gradient.new_empty(*gradient.shape[:3], spectra.shape[1]),
            torch.empty_like(spectra),
        )
        parts = zip(kept, gradient.contiguous().chunk(ctx.chunks), for_x.chunk(ctx.chunks), strict=True)
        for number, (inputs, above, result) in enumerate(parts):
            points = _to_points(above, for_outputs)
            for_spectra.baddbmm_(inputs.mT, points, beta=min(number, 1))
            _from_points(result.shape[3], torch.bmm(points, spectra.mT), for_inputs, result)
        return for_x, (for_filters.T @ for_spectra.flatten(1)).view(3, 3, *spectra.shape[1:])


convolve = _Convolution.apply


def _tiles(size: int) -> int:
    return -(-size // TILE)


@cache
def _transforms(dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """(point, place in the 9×9 window) along one axis for inputs and outputs; (point², tap) for filters."""
    # Points spread evenly round the projective line keep float32's error near 1e-5.
    angles = np.arange(POINTS)[:, None] * np.pi / POINTS

    def evaluate(terms: int) -> ndarray:
        return np.sin(angles) ** np.arange(terms) * np.cos(angles) ** np.arange(terms)[::-1]

    def tensor(matrix: ndarray) -> Tensor:
        return torch.tensor(matrix, dtype=dtype).contiguous()

    inputs, outputs = np.linalg.inv(evaluate(POINTS)).T, np.pad(evaluate(TILE), ((0, 0), (1, 1)))
    return tensor(inputs), tensor(np.kron(evaluate(3), evaluate(3))), tensor(outputs)


def _to_points(x: Tensor, matrix: Tensor) -> Tensor:
    """(point², tile, channel)."""
    count, height, width, channels = x.shape
    points = x.new_empty(count * _tiles(height) * _tiles(width), POINTS**2, channels)
    _gather(channels, x, matrix, points)
    return points.transpose(0, 1)


@inline
def _mix(weights: ndarray, source: ndarray, step: int, target: ndarray, size: int, add: bool) -> None:
    """Write, or add, to `target` the weighted sum of the 9 runs of `source` that start `step` apart."""
    w = weights
    in_registers = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]
    for c in range(size):
        total = in_registers[0] * source[c]
        for k in range(1, POINTS):
            total += in_registers[k] * source[np.uint64(k * step + c)]  # unsigned spares a test of its sign
        target[c] = target[c] + total if add else total


@compiled
def _gather(channels: int, x: ndarray, matrix: ndarray, points: ndarray) -> None:
    """For each strip of tiles, transform down its padded rows, then across each tile."""
    count, height, width, _ = x.shape
    down, across = -(-height // TILE), -(-width // TILE)
    rows, line = x.reshape(count, height, -1), (across * TILE + 2) * channels
    strip, halfway = np.zeros(POINTS * line, x.dtype), np.empty(line, x.dtype)
    for n, i in np.ndindex(count, down):
        for k in range(POINTS):
            y, target = i * TILE + k - 1, strip[k * line + channels :]
            for c in range(width * channels):
                target[c] = rows[n, y, c] if 0 <= y < height else 0
        for p in range(POINTS):
            _mix(matrix[p], strip, line, halfway, line, False)
            for j, q in np.ndindex(across, POINTS):
                target = points[(n * down + i) * across + j, p * POINTS + q]
                _mix(matrix[q], halfway[j * TILE * channels :], channels, target, channels, False)


@compiled
def _from_points(channels: int, points: ndarray, matrix: ndarray, x: ndarray) -> None:
    """The transpose of _to_points: where windows overlap, they add up."""
    count, height, width, _ = x.shape
    down, across = -(-height // TILE), -(-width // TILE)
    rows, line, plane = x.reshape(count, height, -1), (across * TILE + 2) * channels, points[0].size
    flat, halfway = points.reshape(-1), np.empty(POINTS * line, x.dtype)
    places = range(POINTS) if matrix[:, 0].any() else range(1, POINTS - 1)  # outputs have no border
    for n, i in np.ndindex(count, down):
        if i == 0:
            rows[n] = 0
        halfway[:] = 0
        for p, j in np.ndindex(POINTS, across):
            source = flat[p * POINTS * plane + ((n * down + i) * across + j) * channels :]
            for k in places:
                _mix(
                    matrix[:, k],
                    source,
                    plane,
                    halfway[p * line + (j * TILE + k) * channels :],
                    channels,
                    True,
                )
        for k in places:
            if 0 <= i * TILE + k - 1 < height:
                _mix(
                    matrix[:, k], halfway[channels:], line, rows[n, i * TILE + k - 1], width * channels, True
                )
