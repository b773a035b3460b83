"""3×3 convolution with up to 5.4 times fewer products (Lavin and Gray, 2016).

A tile of t×t outputs needs (t+2)² inputs. Read as polynomials and evaluated at t+2 points along each
axis, inputs and filters convolve by one product for each point. Every step is a gather or a matrix
product, so autograd gives derivatives of any order, and they save as much.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_TILES = (7, 6, 5)  # larger ones lose float32 digits, smaller ones save too little
_LEAST_CHANNELS, _LEAST_PIXELS = 32, 900  # below these the transforms cost more than they save


def best_tile(count: int, height: int, width: int, channels: int) -> int | None:
    """The tile with the fewest products, or None where the direct convolution is faster."""

    def products_per_pixel(tile: int) -> float:
        return -(-height // tile) * -(-width // tile) * (tile + 2) ** 2 / (height * width)

    tile = min(_TILES, key=products_per_pixel)
    large = channels >= _LEAST_CHANNELS and count * height * width >= _LEAST_PIXELS
    return tile if large and products_per_pixel(tile) <= 2.3 else None


def transform_filters(filters: Tensor, tile: int) -> Tensor:
    """(3, 3, in, out) to (point, in, out)."""
    _, for_filters, _ = _transforms(tile, filters.dtype)
    return (for_filters @ filters.reshape(9, -1)).view(-1, *filters.shape[2:])


def convolve(images: Tensor, spectra: Tensor, tile: int) -> Tensor:
    """Convolve (image, height, width, in) with transformed filters, with a padding of one."""
    count, height, width, channels = images.shape
    for_inputs, _, for_outputs = _transforms(tile, images.dtype)
    into_tiles, out_of_tiles = _tiling(count, height, width, tile)
    pixels = F.pad(images.reshape(-1, channels), (0, 0, 0, 1))  # the last row serves as all the padding
    points = _along_both_axes(for_inputs, pixels.index_select(0, into_tiles))
    outputs = _along_both_axes(for_outputs, torch.bmm(points.view(len(spectra), -1, channels), spectra))
    return outputs.view(-1, spectra.shape[2]).index_select(0, out_of_tiles).view(count, height, width, -1)


def _along_both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Multiply along the row and the column within a tile, which are the slowest axes of `tiles`."""
    rows, columns = matrix.shape
    halfway = (matrix @ tiles.view(columns, -1)).view(rows, columns, -1)
    return torch.bmm(matrix.expand(rows, -1, -1), halfway)


@lru_cache
def _transforms(tile: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """The matrices for inputs, filters (both axes at once) and outputs."""
    # Points spread evenly round the projective line keep float32's error near 1e-5 at a tile of 7.
    angles = np.arange(tile + 2)[:, None] * np.pi / (tile + 2)

    def evaluate(terms: int) -> np.ndarray:
        powers = np.arange(terms)
        return np.sin(angles) ** powers * np.cos(angles) ** powers[::-1]

    def tensor(matrix: np.ndarray) -> Tensor:
        return torch.from_numpy(matrix.copy()).to(dtype)

    interpolate = np.linalg.inv(evaluate(tile + 2))
    return tensor(interpolate.T), tensor(np.kron(evaluate(3), evaluate(3))), tensor(evaluate(tile).T)


@lru_cache
def _tiling(count: int, height: int, width: int, tile: int) -> tuple[Tensor, Tensor]:
    """Pixel numbers in the order (row in tile, column in tile, image, tile), and the way back."""
    down, across = -(-height // tile), -(-width // tile)
    pixels = torch.arange(count * height * width).view(count, height, width)
    padded = F.pad(pixels, (1, across * tile + 1 - width, 1, down * tile + 1 - height), value=pixels.numel())
    inputs = padded.unfold(1, tile + 2, tile).unfold(2, tile + 2, tile).permute(3, 4, 0, 1, 2)
    outputs = torch.arange(tile * tile * count * down * across).view(tile, tile, count, down, across)
    outputs = outputs.permute(2, 3, 0, 4, 1).reshape(count, down * tile, across * tile)
    return inputs.flatten(), outputs[:, :height, :width].flatten()
