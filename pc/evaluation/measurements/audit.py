"""What a score rests on: the model again, with one thing changed at a time. It triples a test's cost."""

from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor

from pc.data.episodes import Episode
from pc.data.tasks import Task
from pc.evaluation.accuracy import accuracy_on, percent
from pc.evaluation.altered_episodes import with_shuffled_labels
from pc.evaluation.answers import Answers, Question
from pc.evaluation.assignment import balanced_labels
from pc.evaluation.contract import Measurement, finite_only
from pc.evaluation.measurements.attention import on_other_samples, on_own_and_other_class
from pc.evaluation.measurements.similarity import class_angle
from pc.evaluation.measurements.unbalanced import unbalanced_episodes
from pc.execution.loop import Measures
from pc.methods.learner import Learner
from pc.runs.scores import Evaluation
from pc.util.errors import UserError

_NO_STEP: Question = (0, "transductive")


class Audit(Measurement):
    def questions(self) -> list[Question]:
        return [_NO_STEP, self.test.as_trained]

    def of_task(self, learner: Learner, task: Task, answers: Answers) -> Measures:
        answer = answers[self.test.as_trained]
        found = {"logits": answer.logits, "labels": task.query_targets.argmax(1)}
        found["angle"] = self._angle(learner, task)
        if self.test.settings.steps:
            found["no_step"] = percent(answers[_NO_STEP], task)
        if answer.attention is not None:
            own, other = on_own_and_other_class(answer.attention, task.query_targets)
            queries = on_other_samples(answer.attention, len(task.queries))
            found |= {"own_class": own, "other_class": other, "other_queries": queries}
        return found

    def record(self, found: Measures, evaluation: Evaluation) -> None:
        logits, labels = found.pop("logits").numpy(), found.pop("labels").numpy()
        right = [(balanced_labels(each) == truth).mean() for each, truth in zip(logits, labels, strict=True)]
        found["assigned"] = 100 * torch.tensor(right)
        for name, draw in self._alterations().items():
            found[name] = accuracy_on(self.test, draw)
        evaluation.audit = finite_only(found, evaluation)

    def _alterations(self) -> dict[str, Callable[[int], Episode]]:
        task = self.test.settings.task
        usual = self.test.episodes()
        classes = [each for each in self.test.store.manifest.classes if each.split == self.test.spec.split]
        draws: dict[str, Callable[[int], Episode]] = {
            "shuffled": lambda number: with_shuffled_labels(usual.draw(number), task, number)
        }
        if draw := unbalanced_episodes(self.test):
            draws["unbalanced"] = draw
        if len({each.group for each in classes}) > 1 and not self.test.is_fixed:
            with suppress(UserError):  # no group has enough classes for a task
                draws["regrouped"] = self.test.episodes(within_group=not task.within_group).draw
        return draws

    def _angle(self, learner: Learner, task: Task) -> Tensor:
        images, targets = task.support, task.support_targets
        if self.test.settings.task.shots == 1:  # a lone image is its own prototype
            images, targets = torch.cat([images, task.queries]), torch.cat([targets, task.query_targets])
        return class_angle(learner, self.test.members[0], images, targets)
