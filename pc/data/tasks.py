"""A task as tensors, made from an episode's stored pixels."""

from typing import NamedTuple

import torch
from torch import Tensor

from pc.config.settings import Settings
from pc.data import augment, framing
from pc.data.episodes import CROP_DRAWS, DISTORTION_DRAWS, WARP_DRAWS
from pc.runs.metadata import DataRecord


class Task(NamedTuple):
    """Images are (image, channel, height, width) or (image, view, feature). Targets are (image, class)."""

    support: Tensor
    support_targets: Tensor
    queries: Tensor
    query_targets: Tensor
    head_noise: Tensor

    def view(self, number: int) -> "Task":
        """Give the same problem, with every image turned or mirrored alike."""
        return self._replace(support=viewed(self.support, number), queries=viewed(self.queries, number))


def are_features(images: Tensor) -> bool:
    return images.ndim == 3


def viewed(images: Tensor, number: int) -> Tensor:
    """Give the images under one `framing.symmetry`. Of features, a backbone reads the first view."""
    if not number:
        return images
    return images[:, number:] if are_features(images) else framing.symmetry(images, number)


class Loader:
    """Turns an episode's stored pixels into a task, with tensor operations on one device."""

    def __init__(self, data: DataRecord, settings: Settings, device: torch.device) -> None:
        task = settings.task
        self.changes = settings.augment
        self.per_class = (task.shots, task.queries)
        self.centre = settings.backbone.centre
        self.classes = torch.arange(max(task.ways, settings.training_task.ways), device=device)
        # A pretrained backbone applies its own normalisation.
        moments = ((0.0,), (1.0,)) if settings.backbone.timm else (data.mean, data.std)
        mean, std = (torch.tensor(values, device=device)[:, None, None] for values in moments)
        self.gain, self.offset = 1 / (255 * std), -mean / std
        grid = torch.arange(data.shape[0] * data.shape[1], device=device).view(data.shape[:2])
        self.turned = None
        if task.rotate or self.changes.symmetries:
            self.turned = torch.stack([framing.symmetry(grid, number).flatten() for number in range(8)])

    def task(
        self, pixels: Tensor, labels: Tensor, turns: Tensor, head_noise: Tensor, draws: Tensor, mixup: Tensor
    ) -> Task:
        """Make a task from an episode, with its rows' pixels or their features in place of its rows."""
        images = pixels if are_features(pixels) else self.images(self._turn(pixels, turns), draws)
        if labels.ndim == 2:  # a batch for supervised training
            targets, sizes = labels, [0, len(labels)]
        else:
            ways = len(labels) // sum(self.per_class)
            targets = (labels[:, None] == self.classes[:ways]).float()
            sizes = [ways * n for n in self.per_class]
        support, queries = images.split(sizes)
        support_targets, query_targets = targets.split(sizes)
        if mixup.numel():
            queries, query_targets = augment.mix(queries, mixup), augment.mix(query_targets, mixup)
        return Task(support, support_targets, queries, query_targets, head_noise)

    def images(self, pixels: Tensor, draws: Tensor | None = None) -> Tensor:
        """Make a network's input from uint8 (image, height, width, channel) pixels."""
        images = pixels.movedim(3, 1).contiguous().float()
        warps = None
        if draws is not None and draws.numel():
            warps = draws[:, -WARP_DRAWS:] if self.changes.warps else None
            if least := self.changes.crop:
                images = augment.crop(images, draws[:, DISTORTION_DRAWS:][:, :CROP_DRAWS], least)
            if self.changes.distorts:
                images = 255 * augment.distort(images / 255, draws[:, :DISTORTION_DRAWS], self.changes)
        if self.centre or warps is not None:
            images = framing.reframe(images, self.centre, warps, self.changes)
        return torch.addcmul(self.offset, images, self.gain)

    def _turn(self, pixels: Tensor, turns: Tensor) -> Tensor:
        if self.turned is None:
            return pixels
        sources = self.turned[turns][:, :, None].expand(-1, -1, pixels.shape[3])
        return pixels.flatten(1, 2).gather(1, sources).view(pixels.shape)
