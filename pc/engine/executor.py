"""How a function of one task runs over a batch of episodes: here, in a loop."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from pc.data.episodes import Episode, Loader, Task
from pc.data.store import Store
from pc.methods.learner import Learner
from pc.models.cpu import CPU
from pc.models.kernels import PLAIN, Kernels, Weights
from pc.settings import Settings

T = TypeVar("T")
Batch = Sequence[Tensor]  # the parts of an Episode, each stacked over episodes
Measures = dict[str, Tensor]
Measure = Callable[[Kernels, Task], Measures]
Update = Callable[["Loop", Batch, Tensor], None]  # one step of training, given its schedule


class Loop:
    """A task at a time on each core. Results are added up in order, so they do not depend on timing."""

    def __init__(self, settings: Settings, store: Store, device: torch.device) -> None:
        self.images, self.device = store.images, device
        self._threads = 1
        self.loader = Loader(store.manifest.data, settings.task, device)
        second_order = settings.inner is not None and settings.inner.second_order
        self.kernels = CPU if device.type == "cpu" and not second_order else PLAIN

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
        with self._cores():
            update(self, [part.to(self.device) for part in self._batch(episodes)], schedule.to(self.device))

    def gradients(
        self, learner: Learner, weights: Weights, batch: Batch, step_weights: Tensor
    ) -> tuple[Weights, Tensor]:
        """The gradient of the mean loss, and that loss beside the mean number of right answers."""
        tasks = [*zip(*batch, strict=True)]

        def differentiate(parts: Batch) -> list[Tensor]:
            loss, correct = learner.meta_loss(weights, self.loader.task(*parts), step_weights)
            gradients = torch.autograd.grad(loss / len(tasks), [*weights.values()], materialize_grads=True)
            return [*gradients, torch.stack([loss.detach(), correct]) / len(tasks)]

        results = self._each(differentiate, tasks)
        sums = [part.clone(memory_format=torch.contiguous_format) for part in next(results)]
        for parts in results:
            torch._foreach_add_(sums, parts)
        return dict(zip(weights, sums[:-1], strict=True)), sums[-1]

    def measure(self, function: Measure, episodes: Sequence[Episode]) -> Measures:
        """Each of the function's results, stacked over the episodes, on the CPU."""

        @torch.no_grad()
        def measure_one(episode: Episode) -> Measures:
            parts = (part[0].to(self.device) for part in self._batch([episode]))
            return function(self.kernels, self.loader.task(*parts))

        with self._cores():
            results = list(self._each(measure_one, episodes))
        return {name: torch.stack([result[name] for result in results]).cpu() for name in results[0]}

    def _batch(self, episodes: Sequence[Episode]) -> Batch:
        rows, *others = (np.stack(part) for part in zip(*episodes, strict=True))
        return [torch.from_numpy(part) for part in (self._fetch(rows), *others)]

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        return self.images[rows]

    @contextmanager
    def _cores(self) -> Iterator[None]:
        """Hand torch's threads to `_each`. Left with this thread, they would spin on the workers' cores."""
        self._threads = torch.get_num_threads()
        if self._threads == 1 or self.device.type != "cpu":
            self._threads = 1
            yield
            return
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(self._threads)

    def _each(self, function: Callable[..., T], items: Sequence[object]) -> Iterator[T]:
        # A task's operations are too small to share well between cores, so the cores share the tasks.
        if self._threads == 1:
            return map(function, items)
        workers = min(self._threads, len(items))
        return _pool(workers, self._threads // workers).map(function, items)


@cache
def _pool(workers: int, threads_each: int) -> ThreadPoolExecutor:
    """Kept for good, since a thread's first operations are slow."""

    def limit_threads() -> None:
        torch.get_num_threads()  # torch sets a new thread up on first use, which would undo the next line
        torch.set_num_threads(threads_each)

    return ThreadPoolExecutor(workers, initializer=limit_threads)
