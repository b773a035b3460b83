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
        self._frozen: dict[int, Loop] = {}  # by count of views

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
        # So that dropout resumes as it would have gone on.
        with seeded(hash((settings.seed, int(schedule[0])))):
            Loop.train(loop, update, phase, state, episodes, schedule)

    def holding(self, members: Sequence[Weights], views: int = 1) -> Loop:
        frozen = self.settings.backbone.tune == "none"
        if not self.settings.embeds_once or (len(members) > 1 and not frozen):
            return self
        if views in self._frozen:
            return self._frozen[views]
        twin = copy.copy(self)
        twin._table = FeatureTable(
            self.images, Embedder(self.settings, self.data, members[0], self.device, views), frozen
        )
        if frozen:
            self._frozen[views] = twin
        return twin

    def measure(self, function: Measure, episodes: Sequence[Episode]) -> Measures:
        if self._table:
            self._table.fill(np.concatenate([episode.rows for episode in episodes]))
            self._table.share()
        with seeded(0):
            return super().measure(function, episodes)

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        return self._table[rows] if self._table else self.images[rows]
