"""Batches for supervised training. Like an episode, each is a pure function of the seed and its number."""

from functools import lru_cache

import numpy as np

from pc.config.settings import Settings
from pc.data.episodes import Episode, draw_changes
from pc.data.manifest import Manifest
from pc.util.errors import UserError

_ORDER, _CHANGES = 10, 11  # keep these random numbers apart from any split's episodes


class Batches:
    """The training images, epoch after epoch, as episodes with no support set and one-hot labels."""

    def __init__(self, settings: Settings, manifest: Manifest) -> None:
        members = [member for member in manifest.classes if member.split == "train"]
        if len(members) < 2:
            raise UserError(
                f"{settings.dataset} has {len(members)} training classes, and train.supervised needs two. "
                "To use a frozen backbone with none, set train.supervised to false."
            )
        self.settings = settings
        self.rows = np.concatenate([np.arange(each.start, each.start + each.count) for each in members])
        self.labels = np.arange(len(members)).repeat([each.count for each in members])
        # A turned or mirrored class is another class, as it is in tasks.
        self.turns = 8 if settings.augment.symmetries else 4 if settings.task.rotate else 1
        self.classes = len(members) * self.turns

    def draw(self, number: int) -> Episode:
        size, seed = self.settings.train.images, self.settings.seed
        epochs, places = np.divmod(np.arange(number * size, (number + 1) * size), len(self.rows))
        orders = {epoch: _order(seed, epoch, len(self.rows)) for epoch in set(epochs)}
        chosen = [orders[epoch][place] for epoch, place in zip(epochs, places, strict=True)]
        uniform = np.random.default_rng([seed, _CHANGES, number]).random
        turns = (uniform(size) * self.turns).astype(np.int64)
        labels = self.labels[chosen] * self.turns + turns
        return Episode(
            rows=self.rows[chosen],
            labels=(labels[:, None] == np.arange(self.classes)).astype(np.float32),
            turns=turns,
            head_noise=np.empty(0, np.float32),
            **draw_changes(self.settings.augment, size, uniform),
        )

    def sample(self, size: int) -> np.ndarray:
        """Give the rows of as many training images, the same for every seed."""
        return np.sort(self.rows[_order(0, 0, len(self.rows))[:size]])


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, images: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER, epoch]).random(images).argsort()
