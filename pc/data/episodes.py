"""Few-shot tasks. An episode is a pure function of (seed, split, number), so nothing here has state."""

# Few runs need it, and it takes a tenth of a second.
__lazy_modules__ = ["scipy.special"]

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from pc.config.settings import AugmentSettings, Settings, TaskSettings
from pc.data.collection import SPLITS, Split
from pc.data.manifest import ImageClass, Manifest
from pc.util.errors import UserError

UNCHANGED = AugmentSettings()
# The random numbers that each image needs.
DISTORTION_DRAWS = 6  # flip, angle, brightness, contrast, saturation and hue
CROP_DRAWS = 4  # area, aspect and place
WARP_KNOTS = 4  # along each side
WARP_DRAWS = 6 + 2 * WARP_KNOTS**2  # an affine map, and a move for each knot


class Episode(NamedTuple):
    """A task as row numbers: the support set in label order, then the shuffled queries."""

    rows: np.ndarray
    labels: np.ndarray
    turns: np.ndarray  # each image's `framing.symmetry`
    head_noise: np.ndarray  # (class, feature) in [-1, 1], for a random head
    distortions: np.ndarray  # (image, draw) in [-1, 1], with no draws unless distorted or warped
    mixup: np.ndarray  # the share that a query keeps of itself, or nothing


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
        spills: bool = False,
    ) -> None:
        """With `spills`, a group that has too few classes is filled up from others, and is not left out."""
        self.changes = changes if split == "train" else UNCHANGED
        self.task = task
        self.noise_size = noise_size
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
        self.spills = spills
        total = sum(map(len, groups.values()))
        if spills and total < task.ways:
            raise UserError(f"train.ways is {task.ways}, but the {split} split has {total} classes.")
        self.left_out = [name for name, group in groups.items() if len(group) < task.ways and not spills]
        if len(self.left_out) == len(groups):
            largest = max(groups, key=lambda name: len(groups[name]))
            where = f"the {split} split's largest group, {largest}," if largest else f"the {split} split"
            raise UserError(f"A task needs {task.ways} classes, but {where} has {len(groups[largest])}.")
        kept = [group for name, group in groups.items() if name not in self.left_out]
        # The first row and the count of each class's images, and each group as its classes' numbers.
        self.classes = np.array([(member.start, member.count) for group in kept for member in group]).T
        ends = np.cumsum([len(group) for group in kept])
        self.groups = np.split(np.arange(ends[-1]), ends[:-1])

    def draw(self, number: int) -> Episode:
        ways, shots, queries = self.task.ways, self.task.shots, self.task.queries
        # Only uniform floats are drawn: NumPy is free to change how it shuffles.
        uniform: Callable[..., np.ndarray] = np.random.default_rng([*self.key, number]).random
        rows = self._rows(number, uniform)
        shuffle = uniform(ways * queries).argsort()
        labels = np.concatenate([np.arange(ways).repeat(shots), shuffle // queries])
        turns = (uniform(ways) * 4).astype(np.int64)  # always drawn, so that `rotate` changes no later draw
        if not self.rotate:
            turns[:] = 0
        if self.changes.symmetries:
            mirrored, turn = divmod(int(uniform() * 8), 4)
            turns = (turns + turn) % 4 + 4 * mirrored
        return Episode(
            rows=np.concatenate([rows[:, :shots].ravel(), rows[:, shots:].ravel()[shuffle]]),
            labels=labels,
            turns=turns[labels],
            head_noise=uniform((ways, self.noise_size), np.float32) * 2 - 1,
            **draw_changes(self.changes, len(labels), uniform),
        )

    def _rows(self, number: int, uniform: Callable[..., np.ndarray]) -> np.ndarray:
        """(class, image), with each class's support images first."""
        starts, counts = self.classes[:, self._choose_classes(uniform)]
        most, wanted = counts.max(), self.task.shots + self.task.queries
        order = uniform((self.task.ways, most))
        if counts.min() < most:
            order[np.arange(most) >= counts[:, None]] += 1  # places past a class's end sort last
        # Of a class's hundreds of images, only the first few need sorting.
        classes, first = np.arange(len(order))[:, None], order.argpartition(wanted - 1)[:, :wanted]
        return starts[:, None] + first[classes, order[classes, first].argsort()]

    def _choose_classes(self, uniform: Callable[..., np.ndarray]) -> np.ndarray:
        if self.spills:
            chosen = uniform(len(self.groups)).argsort()[: self.task.ways]
        else:
            chosen = np.array([uniform() * len(self.groups)], int)
        groups = [self.groups[number] for number in chosen]
        shuffled = np.concatenate([group[uniform(len(group)).argsort()] for group in groups])
        return shuffled[: self.task.ways]


class FixedEpisodes(Episodes):
    """A dataset's own test episodes. Each group is one, and a class's first images are its support."""

    def __init__(self, classes: Sequence[ImageClass], task: TaskSettings, noise_size: int = 0) -> None:
        members = [member for member in classes if member.split == "test"]
        sizes = Counter(member.group for member in members)
        if len(sizes) < 2:
            raise UserError("A fixed test needs two episodes or more, each a group of test classes.")
        for group, size in sizes.items():
            if size != task.ways:
                raise UserError(
                    f"The fixed test episode '{group}' has {size} classes, but task.ways is {task.ways}."
                )
        for member in members:
            if member.count != task.shots + task.queries:
                raise UserError(
                    f"Class '{member.name}' of a fixed test episode has {member.count} images, but the task "
                    f"has {task.shots} shots and {task.queries} queries (task.queries)."
                )
        super().__init__(
            members, "test", task.model_copy(update={"within_group": True}), noise_size=noise_size
        )

    def _rows(self, number: int, uniform: Callable[..., np.ndarray]) -> np.ndarray:
        starts, counts = self.classes[:, self.groups[number]]
        return starts[:, None] + np.arange(counts[0])


def used_splits(settings: Settings) -> list[Split]:
    """List the splits that a run draws episodes from."""
    train = settings.train
    needs = {"train": train.iterations and not train.supervised, "val": train.val_episodes}
    return [split for split in SPLITS if needs.get(split, True)]


def episodes_of(settings: Settings, manifest: Manifest, split: Split, noise_size: int = 0) -> Episodes:
    """Give the episodes that a run with these settings sees."""
    if not any(member.split == split for member in manifest.classes):
        need = "train.iterations: 0" if split == "train" else "train.val_episodes: 0"
        raise UserError(
            f"{settings.dataset} has no {split} classes to draw tasks from. A run on it needs {need}."
        )
    if split == "test" and manifest.data.fixed_test:
        return FixedEpisodes(manifest.classes, settings.task, noise_size)
    task = settings.training_task if split == "train" else settings.task
    spills = task.ways > settings.task.ways
    return Episodes(
        manifest.classes,
        split,
        task,
        seed=settings.seed,
        noise_size=noise_size,
        changes=settings.augment,
        spills=spills,
    )


def draw_changes(
    changes: AugmentSettings, images: int, uniform: Callable[..., np.ndarray]
) -> dict[str, np.ndarray]:
    """Draw an episode's `distortions` and `mixup`."""
    draws = DISTORTION_DRAWS if changes.distorts else 0
    if changes.crop:
        draws += CROP_DRAWS
    if changes.warps:
        draws += WARP_DRAWS
    distortions = uniform((images, draws), np.float32) * 2 - 1
    mixup = betaincinv(changes.mixup, changes.mixup, uniform(1)) if changes.mixup else np.empty(0)
    return {"distortions": distortions, "mixup": mixup.astype(np.float32)}
