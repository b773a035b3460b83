"""pc as a contender, apart from the peers so that their processes hold none of its engine."""

from contextlib import chdir
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from benchmarks.contenders import Contender
from pc.data.episodes import Task
from pc.data.store import Store
from pc.engine.devices import make_executor
from pc.engine.executor import Measures
from pc.engine.first_weights import first_weights
from pc.engine.trainer import Trainer
from pc.methods.learner import Learner
from pc.models.kernels import Kernels
from pc.settings import Settings


class Ours(Contender):
    def __init__(self, settings: Settings, store: Store, device: torch.device) -> None:
        super().__init__(settings, store, device)
        start = first_weights(settings, store.manifest.data.shape, None)
        self.trainer = Trainer(settings, store, make_executor(settings, store, device), start)

    def train(self) -> Tensor:
        self.trainer.progress.totals.zero_()
        self.trainer.step()
        return self.trainer.progress.totals[0]

    def test(self) -> Tensor:
        last_step = torch.ones(1, device=self.device)

        def loss(kernels: Kernels, task: Task) -> Measures:
            return {
                "loss": Learner(self.settings, self.trainer.shape, kernels).meta_loss(
                    self.trainer.progress.weights, task, last_step
                )[0]
            }

        episodes = [self.episodes["test"].draw(number) for number in range(self.test_episodes)]
        # A new executor in an empty folder has no features from an earlier round.
        frozen = self.settings.backbone.tune == "none"
        executor = make_executor(self.settings, self.store, self.device) if frozen else self.trainer.executor
        with TemporaryDirectory() as folder, chdir(folder):
            return executor.holding([self.trainer.progress.weights]).measure(loss, episodes)["loss"].mean()

    def first_gradient(self) -> Tensor:
        return self.trainer.progress.momentum[next(iter(self.trainer.progress.weights))] / 0.1
