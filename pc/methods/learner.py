"""The contract of every method: make the first weights, adapt to a support set, and answer queries.

Each step is a pure function of the weights and one task. Shapes are static and nothing is read back from
the device, so the same code runs in a loop and under vmap.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pc.config.settings import Settings
from pc.data.tasks import Task
from pc.methods import losses
from pc.models import projection
from pc.models.backbones import Backbone, Prepared, Statistics, backbone_of
from pc.models.kernels import Kernels, Weights
from pc.models.network import Shape
from pc.util.errors import UserError

BASE_MEAN = "base.mean"  # of the training images' features, after supervised training


class State(NamedTuple):
    """A model that has seen a support set."""

    weights: Weights
    fitted: Any  # whatever else the method took from the support set
    norm_set: int = 0  # which of Conv4's sets of batch-norm weights applies
    support_attention: Tensor | None = None  # in the pass that led here
    inductive: bool = False
    statistics: Statistics = None  # the support set's, if inductive


class Answer(NamedTuple):
    logits: Tensor  # (sample, class)
    attention: Tensor | None = None  # over [samples; contextualisers]
    context: Tensor | None = None  # the contextualisers' output rows


@dataclass(frozen=True)
class Learner(ABC):
    """A method with its backbone. Extend `MetricLearner` or `GradientLearner`, which fill most of it in."""

    settings: Settings
    shape: Shape  # of the images
    kernels: Kernels
    auxiliary_loss: bool = False  # whether a method's own further loss has begun

    def head_weights(self, generator: torch.Generator) -> Weights:
        """Make the first weights above the backbone, with names that start with `head.`."""
        return {}

    @abstractmethod
    def adapt(self, weights: Weights, support: Prepared, task: Task, steps: int) -> Iterator[State]:
        """Yield the state after 0, 1, ..., `steps` steps on the support set."""

    @abstractmethod
    def answer(self, state: State, queries: Prepared) -> Answer:
        """Classify the queries. If the state is inductive, no answer may depend on another query."""

    def loss(self, answer: Answer, targets: Tensor) -> Tensor:
        return losses.cross_entropy(answer.logits, targets)

    @property
    def backbone(self) -> Backbone:
        return backbone_of(self.settings, self.shape, self.kernels)

    @property
    def options(self) -> Mapping[str, Any]:
        return self.settings.head.options

    @property
    def feature_size(self) -> int:
        return self.settings.head.projection or self.backbone.size

    @property
    def protocols_agree(self) -> bool:
        """Whether no answer depends on another query, even when they come together."""
        return False

    def initial_weights(self) -> Weights:
        """Make the whole model's first weights, from the run's seed."""
        generator = torch.Generator().manual_seed(self.settings.seed)
        weights = self.backbone.initial_weights(generator)
        weights |= projection.initial_weights(self.backbone.size, self.settings.head, generator)
        if self.settings.train.supervised:
            weights[BASE_MEAN] = torch.zeros(self.feature_size)
        return weights | self.head_weights(generator)

    def trainable(self, weights: Weights) -> list[str]:
        """Name the weights that the outer loop learns."""
        frozen = {*self.backbone.frozen, BASE_MEAN}
        if not self.settings.head.tune_projection:
            frozen |= {name for name in weights if name.startswith(projection.PREFIX)}
        return [name for name in weights if name not in frozen]

    def features(
        self, weights: Weights, norm_set: int, images: Prepared, given: Statistics = None
    ) -> tuple[Tensor, Statistics]:
        features, statistics = self.backbone.features(weights, norm_set, images, given)
        return projection.project(weights, features, self.settings.head), statistics

    def inductive(self, state: State, support: Prepared) -> State:
        """Give the state whose answer to a query depends on no other query."""
        _, statistics = self.backbone.features(state.weights, state.norm_set, support)
        return state._replace(inductive=True, statistics=statistics)

    def meta_loss(self, weights: Weights, task: Task, step_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Give the query loss, weighted over the last len(step_weights) steps, and the right answers."""
        support, queries = self.backbone.prepare(weights, task.support, task.queries)
        states = list(self.adapt(weights, support, task, self.settings.steps))
        answers = [self.answer(state, queries) for state in states[-len(step_weights) :]]
        self.check_shape(answers[-1], task)
        by_step = torch.stack([self.loss(answer, task.query_targets) for answer in answers])
        return (step_weights * by_step).sum(), losses.correct(answers[-1].logits, task.query_targets)

    def check_shape(self, answer: Answer, task: Task) -> None:
        found, wanted = tuple(answer.logits.shape), tuple(task.query_targets.shape)
        if found != wanted:
            raise UserError(f"{type(self).__name__} gave logits of the shape {found}, not {wanted}.")
