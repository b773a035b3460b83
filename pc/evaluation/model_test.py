"""A model on test: its episodes, and the means to run a function over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from pc.config.settings import MAX_EPISODES, Settings
from pc.data.episodes import Episode, Episodes
from pc.data.store import Store
from pc.data.tasks import Task
from pc.evaluation.answers import Question
from pc.execution.loop import Loop, Measures
from pc.methods.assembly import make_learner, split_episodes
from pc.methods.learner import Learner
from pc.models.kernels import Kernels, Weights
from pc.runs.scores import EvaluationSpec
from pc.util.progress import progress_bar

_EPISODES_AT_A_TIME = {"pixels": 50, "features": 500}


@dataclass(frozen=True)
class ModelTest:
    settings: Settings
    members: Sequence[Weights]  # the best checkpoint, or several whose logits are averaged
    store: Store
    spec: EvaluationSpec
    executor: Loop
    note: Path | None = None  # where `pc plan` reads the progress

    @property
    def as_trained(self) -> Question:
        """The question whose answer is the model's main score."""
        return self.settings.steps, "transductive"

    @property
    def numbers(self) -> range:
        """Its episodes' numbers. The first validation ones chose the checkpoint, and would flatter it."""
        if self.is_fixed:
            return range(self.store.manifest.fixed_episodes)
        first = MAX_EPISODES if self.spec.split == "val" else 0
        return range(first, first + self.spec.episodes)

    @property
    def is_fixed(self) -> bool:
        """Whether the dataset lays its episodes down."""
        return self.spec.split == "test" and self.store.manifest.data.fixed_test

    def episodes(self, **task_changes: object) -> Episodes:
        task = self.settings.task.model_copy(update=task_changes)
        return split_episodes(self.settings.model_copy(update={"task": task}), self.store, self.spec.split)

    def run(
        self,
        function: Callable[[Learner, Task], Measures],
        draw: Callable[[int], Episode] | None = None,
        numbers: range | None = None,
    ) -> Measures:
        """Give each of the function's results, stacked over the test's episodes or those that are drawn."""
        settings, shape = self.settings, self.store.manifest.data.shape
        draw = draw or self.episodes().draw
        numbers = numbers or self.numbers

        def with_learner(kernels: Kernels, task: Task) -> Measures:
            return function(make_learner(settings, shape, kernels, settings.attention_loss), task)

        parts = []
        size = _EPISODES_AT_A_TIME["features" if self.executor.inputs else "pixels"]
        with progress_bar("test episode", len(numbers), note=self.note) as advance:
            for first in range(0, len(numbers), size):
                episodes = [draw(number) for number in numbers[first : first + size]]
                parts.append(self.executor.measure(with_learner, episodes))
                advance(len(episodes))
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
