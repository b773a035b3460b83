"""Methods that compare the queries' features with the support set's, and change no weight in a task."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor

from pc.data.tasks import Task
from pc.methods import losses
from pc.methods.learner import Answer, Learner, State
from pc.models.backbones import Prepared, Statistics
from pc.models.kernels import Weights


class MetricLearner(Learner):
    """A method with no inner loop, which extends this with `classify`.

    Features are (sample, feature) or, with `head.maps`, (sample, channel, height, width).
    Targets are one-hot (sample, class), and classes may differ in size.
    """

    # Whether `classify` answers each query on its own. If not, the inductive protocol gives it one at a time.
    independent_queries: ClassVar[bool] = False

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> Any:
        """Work out, once for a task, all that `classify` needs of the support set."""
        return support, targets

    @abstractmethod
    def classify(self, weights: Weights, fitted: Any, queries: Tensor) -> Tensor:
        """Give (query, class) logits."""

    def extra_loss(
        self, weights: Weights, support: Tensor, targets: Tensor, queries: Tensor, query_targets: Tensor
    ) -> Tensor | float:
        """Give what training adds to the queries' loss."""
        return 0.0

    @property
    def channels(self) -> int:
        """Of the features that it is given."""
        rows, columns = self.backbone.cells if self.settings.head.maps else (1, 1)
        return self.feature_size // (rows * columns)

    @property
    def protocols_agree(self) -> bool:
        return self.independent_queries and self.settings.embeds_once

    def adapt(self, weights: Weights, support: Prepared, task: Task, steps: int) -> Iterator[State]:
        yield State(weights, self.fit(weights, self._given(weights, support), task.support_targets))

    def answer(self, state: State, queries: Prepared) -> Answer:
        features = self._given(state.weights, queries, state.statistics)
        together = self.independent_queries or self.settings.head.transductive or not state.inductive
        if together:
            return Answer(self.classify(state.weights, state.fitted, features))
        return Answer(
            torch.cat([self.classify(state.weights, state.fitted, one) for one in features.split(1)])
        )

    def meta_loss(self, weights: Weights, task: Task, step_weights: Tensor) -> tuple[Tensor, Tensor]:
        prepared = self.backbone.prepare(weights, task.support, task.queries)
        support, queries = (self._given(weights, images) for images in prepared)
        answer = Answer(self.classify(weights, self.fit(weights, support, task.support_targets), queries))
        self.check_shape(answer, task)
        loss = self.loss(answer, task.query_targets)
        loss = loss + self.extra_loss(weights, support, task.support_targets, queries, task.query_targets)
        return loss, losses.correct(answer.logits, task.query_targets)

    def _given(self, weights: Weights, images: Prepared, statistics: Statistics = None) -> Tensor:
        features, _ = self.features(weights, 0, images, statistics)
        if self.settings.head.maps:
            return features.unflatten(1, (*self.backbone.cells, -1)).movedim(3, 1)
        return features
