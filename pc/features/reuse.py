"""When an executor can be given features in place of pixels."""

from collections.abc import Sequence

from pc.config.settings import Settings
from pc.data.episodes import UNCHANGED
from pc.data.store import Store
from pc.execution.loop import Loop
from pc.features.embedder import Embedder
from pc.features.table import FeatureTable
from pc.models.kernels import Weights


class FeatureReuse:
    """A source of executors that read a table of features wherever that gives the same results."""

    def __init__(self, settings: Settings, store: Store, executor: Loop) -> None:
        self.settings = settings
        self.store = store
        self.executor = executor
        self._frozen = settings.backbone.tune == "none"
        self._table: FeatureTable | None = None

    def for_training(self, weights: Weights) -> Loop:
        augmented = self.settings.augment != UNCHANGED or self.settings.task.rotate
        return self.for_measuring([weights]) if self._frozen and not augmented else self.executor

    def for_testing(self, members: Sequence[Weights]) -> Loop:
        """A pretrained run's features are kept on disk, since many methods are tested on them."""
        return self.for_measuring(members, self.settings.backbone.views, self.settings.train.supervised)

    def for_measuring(self, members: Sequence[Weights], views: int = 1, shared: bool = False) -> Loop:
        """Give an executor that is good for as long as these weights do not change."""
        if not self.settings.embeds_once or (len(members) > 1 and not self._frozen):
            return self.executor
        if not (self._frozen and self._table and self._table.embedder.views == views):
            data, device = self.store.manifest.data, self.executor.device
            embedder = Embedder(self.settings, data, members[0], device, views)
            self._table = FeatureTable(self.store.images, embedder, on_disk=self._frozen or shared)
        return self.executor.reading(self._table)
