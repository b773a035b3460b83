"""The executor for a GPU, where launching kernels costs more than running them.

The tasks of a batch run together under vmap. A training step is compiled, captured as one CUDA
graph and replayed, and the host only draws row numbers. Each phase of training first checks itself
against the loop, and hands over to the loop if it fails or disagrees.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from pc.data.episodes import Episode, Task
from pc.data.store import Store
from pc.engine.executor import Batch, Loop, Measure, Measures, Update
from pc.engine.self_check import check_step, compare, undone
from pc.errors import first_line
from pc.methods.learner import Learner
from pc.models import kernels
from pc.models.kernels import Weights
from pc.progress import console
from pc.settings import Settings

CHECKED_BATCHES = 3
_MEASURED_PIXELS = 4_000_000  # at a time
_RESIDENT_SHARE = 0.25  # of the card's free memory


class Batched(Loop):
    def __init__(self, settings: Settings, store: Store, device: torch.device, compiled: bool = True) -> None:
        super().__init__(settings, store, device)
        self.kernels, self.compiled = kernels.VMAP, compiled
        self.loop, self.trusted = Loop(settings, store, device), True
        on_gpu = device.type == "cuda"
        if on_gpu:
            torch.backends.cudnn.benchmark = True
            torch.backends.cudnn.allow_tf32 = False  # not shown to keep the accuracy
        self.captures = on_gpu and settings.head.start != "pca"  # its SVD waits for the device
        fits = not on_gpu or store.images.nbytes < _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
        self.resident = torch.from_numpy(store.images).to(device) if fits else None
        self._checked: Counter[Hashable] = Counter()
        self._replays: dict[Hashable, Callable[[Batch], None]] = {}
        self._differentiators: dict[Hashable, Callable] = {}

    @property
    def name(self) -> str:
        return "batched" if self.trusted else self.loop.name

    def train(
        self,
        update: Update,
        phase: Hashable,
        state: Sequence[Weights],
        episodes: Sequence[Episode],
        schedule: Tensor,
    ) -> None:
        def step() -> None:
            inputs = [*self._batch(episodes), schedule]
            if phase not in self._replays:
                with undone(state):
                    self._replays[phase] = self._record(
                        lambda parts: update(self, parts[:-1], parts[-1]), inputs
                    )
            self._replays[phase](inputs)

        loop_step = partial(self.loop.train, update, phase, state, episodes, schedule)
        if self.trusted and self._checked[phase] < CHECKED_BATCHES:
            self._checked[phase] += 1
            with self._on_trial():
                check_step(step, loop_step, state)
        if self.trusted:
            step()
        else:
            loop_step()

    def gradients(
        self, learner: Learner, weights: Weights, batch: Batch, step_weights: Tensor
    ) -> tuple[Weights, Tensor]:
        def mean_loss(weights: Weights, batch: Batch, step_weights: Tensor) -> tuple[Tensor, Tensor]:
            loss, correct = self._over_tasks(
                lambda task: learner.meta_loss(weights, task, step_weights), batch
            )
            return loss.mean(), torch.stack([loss.detach().mean(), correct.float().mean()])

        inputs = (
            {name: value.detach() for name, value in weights.items()},
            self._with_pixels(batch),
            step_weights,
        )
        key = (learner, len(step_weights))
        if key not in self._differentiators:
            differentiate = torch.func.grad(mean_loss, has_aux=True)
            if self.compiled:  # traced first, so that the compiler meets plain operations and no Python
                differentiate = torch.compile(make_fx(differentiate)(*inputs), dynamic=False, fullgraph=True)
            self._differentiators[key] = differentiate
        gradients, totals = self._differentiators[key](*inputs)
        return {name: gradient.contiguous() for name, gradient in gradients.items()}, totals

    def measure(self, function: Measure, episodes: Sequence[Episode]) -> Measures:
        """Many episodes at a time make each kernel long enough, with nothing to compile."""
        if self.trusted and not self._checked["measure"]:
            self._checked["measure"] += 1
            first = episodes[:CHECKED_BATCHES]
            expected = self.loop.measure(function, first)
            with self._on_trial():
                for name, found in self._measure(function, first).items():
                    compare(name, found, expected[name])
        return self._measure(function, episodes) if self.trusted else self.loop.measure(function, episodes)

    @torch.no_grad()
    def _measure(self, function: Measure, episodes: Sequence[Episode]) -> Measures:
        size = max(1, _MEASURED_PIXELS // (len(episodes[0].rows) * self.images[0, :, :, 0].size))
        results = []
        for first in range(0, len(episodes), size):
            batch = self._with_pixels(
                [part.to(self.device) for part in self._batch(episodes[first : first + size])]
            )
            results.append(self._over_tasks(lambda task: function(self.kernels, task), batch))
        return {name: torch.cat([result[name] for result in results]).cpu() for name in results[0]}

    def _over_tasks(self, function: Callable[[Task], Any], batch: Batch) -> Any:
        return torch.func.vmap(lambda *parts: function(self.loader.task(*parts)))(*batch)

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        """Data that the card cannot hold is gathered here. The host runs ahead, so that is a prefetch."""
        return self.images[rows] if self.resident is None else rows

    def _with_pixels(self, batch: Batch) -> Batch:
        return [*batch] if self.resident is None else [self.resident[batch[0]], *batch[1:]]

    def _record(self, step: Callable[[Batch], None], example: Batch) -> Callable[[Batch], None]:
        """Give a function that runs `step` on new inputs, without waiting. Warming up changes the state."""
        buffers = [part.to(self.device, copy=True) for part in example]
        graph = _capture(lambda: step(buffers)) if self.captures else None

        def replay(inputs: Batch) -> None:
            for buffer, part in zip(buffers, inputs, strict=True):
                buffer.copy_(part.pin_memory() if buffer.is_cuda else part, non_blocking=True)
            if graph:
                graph.replay()
            else:
                step(buffers)

        return replay

    @contextmanager
    def _on_trial(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a compiler or a driver can raise anything
            console.print(
                f"The batched executor failed its check, so the slower loop takes over. {first_line(error)}"
            )
            self.trusted, self._replays = False, {}


def _capture(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    # Compiling and cuDNN's search must be over before the capture, and must not use its stream.
    warm_up = torch.cuda.Stream()
    warm_up.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm_up):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(warm_up)
    graph = torch.cuda.CUDAGraph()
    # The outer block puts the stream back, which a failed capture does not.
    with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, stream=torch.cuda.Stream()):
        step()
    return graph
