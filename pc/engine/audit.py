"""Score a model again with one thing changed at a time, and measure what the paper's claims need."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from pc.analysis.altered import unbalanced, with_shuffled_labels
from pc.analysis.assignment import balanced_labels
from pc.analysis.attention import on_other_samples, on_own_and_other_class
from pc.analysis.similarity import mean_angle
from pc.data.episodes import Episode, Episodes, Task
from pc.data.store import Store
from pc.engine import schedules
from pc.engine.executor import Loop, Measures
from pc.engine.trainer import split_episodes
from pc.errors import UserError
from pc.methods import losses
from pc.methods.learner import Answer, Learner
from pc.models.kernels import Kernels, Weights
from pc.records import Exam
from pc.settings import Settings


class Auditor:
    def __init__(
        self, settings: Settings, members: Sequence[Weights], store: Store, exam: Exam, executor: Loop
    ) -> None:
        self.settings, self.members, self.executor = settings, members, executor
        self.store, self.split = store, exam.split
        self.usual, self.alterations = self._episodes(), self._alterations()

    def __call__(self, numbers: range) -> Measures:
        """Each `records.Check` that applies, for each of these episodes."""
        found = self.executor.measure(self._inspect, [self.usual.draw(number) for number in numbers])
        logits, labels = found.pop("logits").numpy(), found.pop("labels").numpy()
        right = [(balanced_labels(each) == truth).mean() for each, truth in zip(logits, labels, strict=True)]
        found["assigned"] = 100 * torch.tensor(right)
        for name, draw in self.alterations.items():
            found[name] = self.executor.measure(self._score, [draw(number) for number in numbers])["accuracy"]
        return found

    def _alterations(self) -> dict[str, Callable[[int], Episode]]:
        task = self.settings.task
        classes = [each for each in self.store.manifest.classes if each.split == self.split]
        draws: dict[str, Callable[[int], Episode]] = {
            "shuffled": lambda number: with_shuffled_labels(self.usual.draw(number), task, number)
        }
        if any(each.count > task.shots + task.queries for each in classes):
            edges = np.unique([(each.start, each.start + each.count) for each in classes])
            draws["unbalanced"] = lambda number: unbalanced(self.usual.draw(number), task, number, edges)
        if len({each.group for each in classes}) > 1:
            with suppress(UserError):  # no group has enough classes for a task
                draws["regrouped"] = self._episodes(within_group=not task.within_group).draw
        return draws

    def _episodes(self, **changes: object) -> Episodes:
        task = self.settings.task.model_copy(update=changes)
        return split_episodes(self.settings.model_copy(update={"task": task}), self.store, self.split)

    def _score(self, kernels: Kernels, task: Task) -> Measures:
        (answer,) = self._answers(self._learner(kernels), task, [self.settings.steps])
        return {"accuracy": _percent(answer, task)}

    def _inspect(self, kernels: Kernels, task: Task) -> Measures:
        learner, steps = self._learner(kernels), self.settings.steps
        *before, answer = self._answers(learner, task, [0, steps])
        found = {"logits": answer.logits, "labels": task.query_targets.argmax(1)}
        found["angle"] = self._angle(learner, task)
        if before:
            found["no_step"] = _percent(before[0], task)
        if answer.attention is not None:
            own, other = on_own_and_other_class(answer.attention, task.query_targets)
            queries = on_other_samples(answer.attention, len(task.queries))
            found |= {"own_class": own, "other_class": other, "other_queries": queries}
        return found

    def _answers(self, learner: Learner, task: Task, steps: Sequence[int]) -> list[Answer]:
        """After each count of steps: the members' mean logits, with the first member's attention."""

        def of_member(weights: Weights) -> list[Answer]:
            support, queries = learner.backbone.prepare(weights, task.support, task.queries)
            states = enumerate(learner.adapt(weights, support, task, max(steps)))
            return [learner.answer(state, queries) for step, state in states if step in steps]

        return [
            answers[0]._replace(logits=torch.stack([answer.logits for answer in answers]).mean(0))
            for answers in zip(*map(of_member, self.members), strict=True)
        ]

    def _angle(self, learner: Learner, task: Task) -> Tensor:
        images, targets, weights = task.support, task.support_targets, self.members[0]
        if self.settings.task.shots == 1:  # a lone image is its own prototype
            images, targets = torch.cat([images, task.queries]), torch.cat([targets, task.query_targets])
        (prepared,) = learner.backbone.prepare(weights, images)
        return mean_angle(learner.features(weights, 0, prepared)[0], targets)

    def _learner(self, kernels: Kernels) -> Learner:
        attention_loss = schedules.attention_loss(self.settings, self.settings.train.iterations)
        return Learner(self.settings, self.store.manifest.data.shape, kernels, attention_loss)


def _percent(answer: Answer, task: Task) -> Tensor:
    return 100 * losses.correct(answer.logits, task.query_targets) / len(task.queries)
