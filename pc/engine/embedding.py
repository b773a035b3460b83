"""The executor for torch modules, which hold state and so take one task at a time.

Where their weights stand still, each image goes through the backbone once, however many episodes use it.
"""

import copy
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from pc.data.episodes import UNCHANGED, Episode
from pc.data.store import Store
from pc.engine.cores import Cores
from pc.engine.executor import Loop, Measure, Measures, Update
from pc.engine.features import Embedder, FeatureTable
from pc.models.kernels import Weights
from pc.models.modules import seeded
from pc.settings import Settings


class ModuleLoop(Loop):
    def __init__(self, settings: Settings, store: Store, device: torch.device) -> None:
        super().__init__(settings, store, device)
        self.settings, self.data, self.cores = settings, store.manifest.data, Cores(False)
        self._table: FeatureTable | None = None
        self._frozen: Loop | None = None

    def train(
        self,
        update: Update,
        phase: Hashable,
        state: Sequence[Weights],
        episodes: Sequence[Episode],
        schedule: Tensor,
    ) -> None:
        settings = self.settings
        changed = settings.augment != UNCHANGED or settings.task.rotate
        loop = self.holding([state[0]]) if settings.backbone.tune == "none" and not changed else self
        with seeded(
            hash((settings.seed, int(schedule[0])))
        ):  # so that dropout resumes as it would have gone on
            Loop.train(loop, update, phase, state, episodes, schedule)

    def holding(self, members: Sequence[Weights]) -> Loop:
        frozen = self.settings.backbone.tune == "none"
        if self.settings.adapts_backbone or self.settings.backbone.conv4 or (len(members) > 1 and not frozen):
            return self
        if self._frozen:
            return self._frozen
        twin = copy.copy(self)
        twin._table = FeatureTable(
            self.images, Embedder(self.settings, self.data, members[0], self.device), frozen
        )
        self._frozen = twin if frozen else None
        return twin

    def measure(self, function: Measure, episodes: Sequence[Episode]) -> Measures:
        if self._table:
            self._table.fill(np.concatenate([episode.rows for episode in episodes]))
            self._table.share()
        with seeded(0):
            return super().measure(function, episodes)

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        return self._table[rows] if self._table else self.images[rows]
