"""Changes to training images, as tensor operations on random numbers that their episode drew."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.config.settings import AugmentSettings


def distort(images: Tensor, draws: Tensor, settings: AugmentSettings) -> Tensor:
    """Distort (image, channel, height, width) images in [0, 1] by (image, draw) draws in [-1, 1]."""
    flip, angle, *colour = draws[:, :, None, None, None].unbind(1)
    if settings.flip:
        images = torch.where(flip < 0, images.flip(3), images)
    if settings.degrees:
        images = rotate(images, angle.flatten() * math.radians(settings.degrees))
    if settings.jitter:
        images = jitter(images, *(settings.jitter * draw for draw in colour))
    return images


def crop(images: Tensor, draws: Tensor, least: float) -> Tensor:
    """Fill each image with a part of it that has at least that share of its area, and sides within 3:4."""
    share, aspect, across, down = draws.unbind(1)
    side = torch.lerp(share.new_full((), least), share.new_ones(()), (share + 1) / 2).sqrt()
    stretch = (4 / 3) ** (aspect / 2)
    width, height = (side * stretch).clamp(max=1), (side / stretch).clamp(max=1)
    zero = torch.zeros_like(side)
    matrices = torch.stack([width, zero, across * (1 - width), zero, height, down * (1 - height)], 1)
    grid = F.affine_grid(matrices.view(-1, 2, 3), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def rotate(images: Tensor, radians: Tensor) -> Tensor:
    """Rotate the images anticlockwise about the middle, with black corners."""
    cos, sin, zero = radians.cos(), radians.sin(), torch.zeros_like(radians)
    matrices = torch.stack([cos, -sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, align_corners=False)


def jitter(images: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor, hue: Tensor) -> Tensor:
    """Jitter the colours. Hue is in turns about the grey axis; the others are changes to a factor of 1."""
    images = (images * (1 + brightness)).clamp(0, 1)
    images = (images + contrast * (images - _grey(images).mean((2, 3), keepdim=True))).clamp(0, 1)
    if images.shape[1] != 3:
        return images
    images = (images + saturation * (images - _grey(images))).clamp(0, 1)
    axis = images.mean(1, keepdim=True)
    across = (images.roll(1, 1) - images.roll(-1, 1)) / math.sqrt(3)
    return (axis + (math.tau * hue).cos() * (images - axis) + (math.tau * hue).sin() * across).clamp(0, 1)


def mix(values: Tensor, share: Tensor) -> Tensor:
    """Apply mixup (Zhang et al., 2018) to images or targets. Once shuffled, neighbours are random pairs."""
    return share * values + (1 - share) * values.roll(1, 0)


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] != 3:
        return images
    red, green, blue = images.split(1, 1)
    return 0.299 * red + 0.587 * green + 0.114 * blue
