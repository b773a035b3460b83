"""Few-shot tasks. An episode is a pure function of (seed, split, number), so nothing here has state."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc.data import augment
from pc.data.collection import SPLITS, Split
from pc.data.store import ImageClass
from pc.errors import UserError
from pc.records import DataRecord
from pc.settings import AugmentSettings, Settings, TaskSettings

UNCHANGED = AugmentSettings()


class Episode(NamedTuple):
    """A task as row numbers: the support set in label order, then the shuffled queries."""

    rows: np.ndarray
    labels: np.ndarray
    turns: np.ndarray  # quarter turns of each image
    head_noise: np.ndarray  # (class, feature) in [-1, 1], for a random head
    distortions: np.ndarray  # (image, draw) in [-1, 1], with no draws unless images are distorted
    mixup: np.ndarray  # the share that a query keeps of itself, or nothing


class Task(NamedTuple):
    """Images are (image, channel, height, width), or their features. Targets are (image, class)."""

    support: Tensor
    support_targets: Tensor
    queries: Tensor
    query_targets: Tensor
    head_noise: Tensor


class Episodes:
    """The endless sequence of one split's episodes. Validation and test ones ignore the seed."""

    def __init__(
        self,
        classes: Sequence[ImageClass],
        split: Split,
        task: TaskSettings,
        seed: int = 0,
        noise_size: int = 0,
        changes: AugmentSettings = UNCHANGED,
    ) -> None:
        self.changes = changes if split == "train" else UNCHANGED
        self.task, self.noise_size = task, noise_size
        self.rotate = task.rotate and split == "train"
        self.key = (seed if split == "train" else 0, SPLITS.index(split))

        groups: dict[str, list[ImageClass]] = {}
        for member in (member for member in classes if member.split == split):
            if member.count < task.shots + task.queries:
                raise UserError(
                    f"Class '{member.name}' has {member.count} images, but a task needs "
                    f"{task.shots + task.queries}: {task.shots} shots and {task.queries} queries "
                    "(task.queries)."
                )
            groups.setdefault(member.group if task.within_group else "", []).append(member)
        self.left_out = [name for name, group in groups.items() if len(group) < task.ways]
        if len(self.left_out) == len(groups):
            largest = max(groups, key=lambda name: len(groups[name]))
            where = f"the {split} split's largest group, {largest}," if largest else f"the {split} split"
            raise UserError(f"A task needs {task.ways} classes, but {where} has {len(groups[largest])}.")
        # Each group as the first row and the count of its classes' images.
        self.groups = [
            np.array([(member.start, member.count) for member in group]).T
            for group in groups.values()
            if len(group) >= task.ways
        ]

    def draw(self, number: int) -> Episode:
        ways, shots, queries = self.task.ways, self.task.shots, self.task.queries
        # Only uniform floats are drawn: NumPy is free to change how it shuffles.
        uniform: Callable[..., np.ndarray] = np.random.default_rng([*self.key, number]).random
        group = self.groups[int(uniform() * len(self.groups))]
        starts, counts = group[:, uniform(group.shape[1]).argsort()[:ways]]
        order = uniform((ways, counts.max())) + (np.arange(counts.max()) >= counts[:, None])
        rows = starts[:, None] + order.argsort(axis=1)[:, : shots + queries]

        shuffle = uniform(ways * queries).argsort()
        labels = np.concatenate([np.arange(ways).repeat(shots), shuffle // queries])
        turns = (uniform(ways) * 4).astype(np.int64) * self.rotate
        return Episode(
            rows=np.concatenate([rows[:, :shots].ravel(), rows[:, shots:].ravel()[shuffle]]),
            labels=labels,
            turns=turns[labels],
            head_noise=uniform((ways, self.noise_size), np.float32) * 2 - 1,
            distortions=uniform((len(labels), augment.DRAWS * self.changes.distorts), np.float32) * 2 - 1,
            mixup=_beta(self.changes.mixup, uniform(1)) if self.changes.mixup else np.empty(0, np.float32),
        )


def _beta(alpha: float, quantiles: np.ndarray) -> np.ndarray:
    from scipy.special import betaincinv  # here, because few runs need its tenth of a second

    return betaincinv(alpha, alpha, quantiles).astype(np.float32)


class Loader:
    """Turns an episode's stored pixels into a task, with tensor operations on one device."""

    def __init__(self, data: DataRecord, settings: Settings, device: torch.device) -> None:
        task, self.changes = settings.task, settings.augment
        self.sizes = [task.ways * task.shots, task.ways * task.queries]
        self.classes = torch.arange(task.ways, device=device)
        # A pretrained backbone applies its own normalisation.
        moments = ((0.0,), (1.0,)) if settings.backbone.timm else (data.mean, data.std)
        mean, std = (torch.tensor(values, device=device)[:, None, None] for values in moments)
        self.gain, self.offset = 1 / (255 * std), -mean / std
        grid = torch.arange(data.shape[0] * data.shape[1], device=device).view(data.shape[:2])
        self.turned = torch.stack([grid.rot90(k).flatten() for k in range(4)]) if task.rotate else None

    def task(
        self, pixels: Tensor, labels: Tensor, turns: Tensor, head_noise: Tensor, draws: Tensor, mixup: Tensor
    ) -> Task:
        """From an episode, with its rows' pixels or their features in place of its rows."""
        images = pixels if pixels.ndim == 2 else self.images(self._turn(pixels, turns), draws)
        targets = (labels[:, None] == self.classes).float()
        support, queries = images.split(self.sizes)
        support_targets, query_targets = targets.split(self.sizes)
        if mixup.numel():
            queries, query_targets = augment.mix(queries, mixup), augment.mix(query_targets, mixup)
        return Task(support, support_targets, queries, query_targets, head_noise)

    def images(self, pixels: Tensor, draws: Tensor | None = None) -> Tensor:
        """From uint8 (image, height, width, channel) pixels."""
        images = pixels.movedim(3, 1).contiguous().float()
        if draws is not None and draws.numel():
            images = 255 * augment.distort(images / 255, draws, self.changes)
        return torch.addcmul(self.offset, images, self.gain)

    def _turn(self, pixels: Tensor, turns: Tensor) -> Tensor:
        if self.turned is None:
            return pixels
        sources = self.turned[turns][:, :, None].expand(-1, -1, pixels.shape[3])
        return pixels.flatten(1, 2).gather(1, sources).view(pixels.shape)
