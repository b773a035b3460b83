"""How a function of one task runs over a batch of episodes: here, in a loop."""

import copy
import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from pc.config.settings import Settings
from pc.data.episodes import Episode
from pc.data.store import Store
from pc.data.tasks import Loader, Task
from pc.execution.cores import Cores
from pc.execution.memory import one_task_must_fit
from pc.methods.learner import Learner
from pc.methods.own_module import differentiating
from pc.models.cpu.kernels import CPU
from pc.models.kernels import PLAIN, VMAP, Kernels, Weights
from pc.models.precision import turn_tf32_off
from pc.util.errors import UserError, first_line

Batch = Sequence[Tensor]  # the parts of an Episode, each stacked over episodes
Measures = dict[str, Tensor]
Measure = Callable[[Kernels, Task], Measures]
Update = Callable[["Loop", Batch, Tensor], None]  # one step of training, given its schedule
_NUMBERS_AT_ONCE = 2**25  # in the largest tensor of the tasks that a core solves together


class Inputs(Protocol):
    """What an executor can read for a dataset's rows, in place of their pixels."""

    def __getitem__(self, rows: np.ndarray) -> np.ndarray: ...

    def prefetch(self, rows: np.ndarray) -> None: ...


def kernels_for(settings: Settings, device: torch.device) -> Kernels:
    """Choose the kernels and their precision. Training, testing and predicting all start here."""
    if device.type == "cuda":
        turn_tf32_off()
    return CPU if device.type == "cpu" and not settings.second_order else PLAIN


class Loop:
    """A task at a time on each core. Results are added up in order, so they do not depend on timing."""

    def __init__(self, settings: Settings, store: Store, device: torch.device) -> None:
        self.images, self.device = store.images, device
        self.inputs: Inputs | None = None
        self.cores, self.kernels = Cores(device.type == "cpu"), kernels_for(settings, device)
        self.loader = Loader(store.manifest.data, settings, device)
        # A user's module may do what vmap cannot, and local matching has a faster kernel of its own.
        self.vectorises = not settings.head.code and settings.head.distance != "local"

    @property
    def name(self) -> str:
        return "loop"

    def train(
        self,
        update: Update,
        phase: Hashable,
        state: Sequence[Weights],
        episodes: Sequence[Episode],
        schedule: Tensor,
    ) -> None:
        """Run `update`, which changes `state` in place, by the same operations throughout a phase."""
        with self.cores.shared(), one_task_must_fit(), _derivatives_must_exist():
            update(self, [part.to(self.device) for part in self._batch(episodes)], schedule.to(self.device))

    def gradients(
        self, learner: Learner, weights: Weights, batch: Batch, step_weights: Tensor
    ) -> tuple[Weights, Tensor]:
        """Give the gradient of the mean loss, and that loss beside the mean number of right answers."""
        tasks = [*zip(*batch, strict=True)]
        trained = {name: value for name, value in weights.items() if value.requires_grad}

        @differentiating(learner.settings)
        def differentiate(parts: Batch) -> list[Tensor]:
            loss, correct = learner.meta_loss(weights, self.loader.task(*parts), step_weights)
            gradients = torch.autograd.grad(loss / len(tasks), [*trained.values()], materialize_grads=True)
            return [*gradients, torch.stack([loss.detach(), correct]) / len(tasks)]

        results = self.cores.map(differentiate, tasks)
        sums = [part.clone(memory_format=torch.contiguous_format) for part in next(results)]
        for parts in results:
            torch._foreach_add_(sums, parts)
        return dict(zip(trained, sums[:-1], strict=True)), sums[-1]

    def reading(self, inputs: Inputs) -> "Loop":
        """Give an executor like this one that reads these inputs."""
        twin = copy.copy(self)
        twin.inputs = inputs
        return twin

    def measure(self, function: Measure, episodes: Sequence[Episode]) -> Measures:
        """Give each of the function's results, stacked over the episodes, on the CPU."""

        @torch.no_grad()
        def measure_one(episode: Episode) -> Measures:
            parts = (part[0].to(self.device) for part in self._batch([episode]))
            return function(self.kernels, self.loader.task(*parts))

        self._prefetch(episodes)
        if self.inputs and self.vectorises and self.device.type == "cpu":
            return self._measure_features(function, episodes)
        with self.cores.shared(), one_task_must_fit():
            results = list(self.cores.map(measure_one, episodes))
        return {name: torch.stack([result[name] for result in results]).cpu() for name in results[0]}

    def _measure_features(self, function: Measure, episodes: Sequence[Episode]) -> Measures:
        """On features, a task's operations are too small to be worth a call each, so many tasks share one."""

        @torch.no_grad()
        def measure_many(some: Sequence[Episode]) -> Measures:
            return torch.vmap(lambda *parts: function(VMAP, self.loader.task(*parts)))(*self._batch(some))

        threads = torch.get_num_threads()
        features, ways = self._fetch(episodes[0].rows), episodes[0].labels.max() + 1
        # A method may set each image beside each class, or beside each other image.
        in_all = len(episodes) * (features.size * ways + len(features) ** 2)
        rounds = math.ceil(in_all / _NUMBERS_AT_ONCE / threads)
        size = math.ceil(len(episodes) / rounds / threads)
        cores = Cores(True)  # no module runs, so threads cannot collide
        with cores.shared(), one_task_must_fit():
            results = list(cores.map(measure_many, list(batched(episodes, size))))
        return {name: torch.cat([result[name] for result in results]) for name in results[0]}

    def _batch(self, episodes: Sequence[Episode]) -> Batch:
        rows, *others = (np.stack(part) for part in zip(*episodes, strict=True))
        return [torch.from_numpy(part) for part in (self._fetch(rows), *others)]

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        return self.inputs[rows] if self.inputs else self.images[rows]

    def _prefetch(self, episodes: Sequence[Episode]) -> None:
        if self.inputs:
            self.inputs.prefetch(np.concatenate([episode.rows for episode in episodes]))


@contextmanager
def _derivatives_must_exist() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not re.match(r"derivative for \S+_backward is not implemented", str(error)):
            raise
        raise UserError(
            f"torch has no second derivative for a layer of this backbone: {first_line(error)}. "
            "Turn inner.second_order off, or choose another backbone."
        ) from error
