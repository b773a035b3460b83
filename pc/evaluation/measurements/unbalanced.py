"""The score again, with unequal numbers of queries in the classes (Veilleux et al., 2021)."""

from collections.abc import Callable

import numpy as np

from pc.data.episodes import Episode
from pc.evaluation.accuracy import accuracy_on
from pc.evaluation.altered_episodes import unbalanced
from pc.evaluation.contract import Measurement, finite_only
from pc.evaluation.model_test import ModelTest
from pc.execution.loop import Measures
from pc.runs.scores import Evaluation


class Unbalanced(Measurement):
    def record(self, found: Measures, evaluation: Evaluation) -> None:
        draw = unbalanced_episodes(self.test)
        if draw and not self.test.spec.measures("audit"):  # which has taken it
            evaluation.audit |= finite_only({"unbalanced": accuracy_on(self.test, draw)}, evaluation)


def unbalanced_episodes(test: ModelTest) -> Callable[[int], Episode] | None:
    """Give the function that draws them, or None if no class has an image to spare."""
    task, usual = test.settings.task, test.episodes()
    classes = [each for each in test.store.manifest.classes if each.split == test.spec.split]
    if not any(each.count > task.shots + task.queries for each in classes):
        return None
    edges = np.unique([(each.start, each.start + each.count) for each in classes])
    return lambda number: unbalanced(usual.draw(number), task, number, edges)
