"""Every method, as pure functions of the weights and one task.

Equations and appendices are those of Vogelbaum et al., "Contextualizing Enhances Gradient Based
Meta Learning" (2020). Shapes are static and nothing is read back from the device, so the same code
runs in a loop and under vmap.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.data.episodes import Task
from pc.methods import heads, losses
from pc.methods.distances import DISTANCES, local
from pc.methods.own_head import own_head, own_logits
from pc.models import attention, projection
from pc.models.backbones import Backbone, Prepared, Statistics, backbone_of
from pc.models.kernels import PLAIN, Kernels, Weights
from pc.models.network import Shape
from pc.settings import Settings

RATE = "rate."  # before a weight's name: its inner rate at each step


class State(NamedTuple):
    """A model on its way through the inner loop."""

    weights: Weights
    context: Tensor | None  # (class, feature) contextualisers, if the method has attention
    norm_set: int
    support_attention: Tensor | None = None  # in the pass that led here
    support: tuple[Tensor, Tensor] | None = None  # features and targets, for a head that compares with them
    inductive: bool = False
    statistics: Statistics = None  # the support set's, if inductive


class Answer(NamedTuple):
    logits: Tensor  # (sample, class)
    attention: Tensor | None = None  # over [samples; contextualisers]
    context: Tensor | None = None  # the contextualisers' output rows


def feature_size(settings: Settings, shape: Shape) -> int:
    return settings.head.projection or backbone_of(settings, shape, PLAIN).size


def initial_weights(settings: Settings, shape: Shape) -> Weights:
    """The whole model, for images of the shape (height, width, channels)."""
    generator = torch.Generator().manual_seed(settings.seed)
    learner, size = Learner(settings, shape, PLAIN), feature_size(settings, shape)
    weights = learner.backbone.initial_weights(generator)
    weights |= projection.initial_weights(learner.backbone.size, settings.head, generator)
    if settings.attention:
        weights |= attention.initial_weights(size, settings.attention.key_size, generator)
    if settings.head.start == "learned":
        weights |= heads.random_head(torch.rand(settings.task.ways, size, generator=generator) * 2 - 1)
    if settings.head.code:
        weights |= own_head(settings, size).initial_weights(settings.seed)
    if settings.inner:
        adapted = [*learner.below_head(weights), *_above_backbone(weights)]
        rates = torch.full((max(settings.steps, 1),), settings.inner.rate)
        weights |= {RATE + name: rates.clone() for name in adapted}
    return weights


def trainable(settings: Settings, shape: Shape, weights: Weights) -> list[str]:
    """The weights that the outer loop learns."""
    frozen = {*backbone_of(settings, shape, PLAIN).frozen}
    if not settings.head.tune_projection:
        frozen |= {name for name in weights if name.startswith(projection.PREFIX)}
    if settings.head.code:
        head = own_head(settings, feature_size(settings, shape))
        frozen |= {*head.names} - {*head.parameters}
    return [name for name in weights if name not in frozen]


@dataclass(frozen=True)
class Learner:
    settings: Settings
    shape: Shape
    kernels: Kernels
    attention_loss: bool = False  # it is off for the first part of training

    @property
    def backbone(self) -> Backbone:
        return backbone_of(self.settings, self.shape, self.kernels)

    def meta_loss(self, weights: Weights, task: Task, step_weights: Tensor) -> tuple[Tensor, Tensor]:
        """The query loss, weighted over the last len(step_weights) steps, and the final right answers."""
        support, queries = self.backbone.prepare(weights, task.support, task.queries)
        states = list(self.adapt(weights, support, task, self.settings.steps))
        answers = [self.answer(state, queries) for state in states[-len(step_weights) :]]
        by_step = torch.stack([self.loss(answer, task.query_targets) for answer in answers])
        return (step_weights * by_step).sum(), losses.correct(answers[-1].logits, task.query_targets)

    def adapt(self, weights: Weights, support: Prepared, task: Task, steps: int) -> Iterator[State]:
        """The state after 0, 1, ..., `steps` steps on the support set (appendix A)."""
        if steps == 0:
            yield self._start(weights, self.features(weights, 0, support)[0], task)
        for step in range(steps):
            # Past the steps that were trained, the last one's rates and batch norm serve again.
            norm_set = min(step, len(weights[RATE + heads.WEIGHT]) - 1)
            features, pull_back = self._support_features(weights, norm_set, support)
            if step == 0:  # one pass serves the head and the first step
                state = self._start(weights, features, task)
                yield state
            gradients, answer = self._support_gradients(state, features, task.support_targets)
            gradients |= pull_back(gradients.pop("features"), **self._graph)[0]
            weights = self._descend(state.weights, gradients, norm_set)
            state = State(weights, self._context(weights, answer.context), norm_set, answer.attention)
            yield state

    def inductive(self, state: State, support: Prepared) -> State:
        """The state whose answer to a query depends on no other query."""
        _, statistics = self.backbone.features(state.weights, state.norm_set, support)
        return state._replace(inductive=True, statistics=statistics)

    def answer(self, state: State, queries: Prepared) -> Answer:
        head = self.settings.head
        features, _ = self.features(state.weights, state.norm_set, queries, state.statistics)
        if state.support is None:
            return self._classify(state.weights, features, state.context, alone=state.inductive)
        if head.code:
            return Answer(own_logits(self.settings, state.weights, *state.support, features, state.inductive))
        prototypes = heads.prototypes(*state.support)
        if head.distance == "local":
            cells = (1, 1) if head.projection else self.backbone.cells
            return Answer(-head.scale * local(features, prototypes, cells, self.kernels))
        return Answer(-head.scale * DISTANCES[head.distance](features, prototypes))

    def features(
        self, weights: Weights, norm_set: int, images: Prepared, given: Statistics = None
    ) -> tuple[Tensor, Statistics]:
        features, statistics = self.backbone.features(weights, norm_set, images, given)
        return projection.project(weights, features, self.settings.head), statistics

    def below_head(self, weights: Weights) -> list[str]:
        """The weights behind the features that an inner loop adapts."""
        projecting = [name for name in weights if name.startswith(projection.PREFIX)]
        return [*self.backbone.adapted, *projecting * self.settings.head.tune_projection]

    def loss(self, answer: Answer, targets: Tensor) -> Tensor:
        loss = losses.cross_entropy(answer.logits, targets)
        if self.attention_loss and answer.attention is not None:
            return loss + losses.attention_loss(answer.attention, targets)
        return loss

    def _start(self, weights: Weights, features: Tensor, task: Task) -> State:
        head, attends = self.settings.head, self.settings.attention
        if not head.linear:
            return State(weights, None, 0, support=(features, task.support_targets))
        contextualised = None
        with torch.set_grad_enabled(head.gradient and torch.is_grad_enabled()):
            rows = heads.prototypes(features, task.support_targets)
            if attends and (head.start == "contextualised" or attends.contextualisers == "prototypes"):
                contextualised = attention.attend(attends, weights, features, rows)[0][len(features) :]
                rows = contextualised if head.start == "contextualised" else rows
            if head.start == "pca":
                rows = heads.principal_part(rows, head.pca_threshold)
            if head.from_support:
                weights = weights | heads.nearest_row_head(rows, head.xavier)
        if head.start == "random":
            weights = weights | heads.random_head(task.head_noise)
        return State(weights, self._context(weights, contextualised), 0)

    def _classify(
        self, weights: Weights, features: Tensor, context: Tensor | None, alone: bool = False
    ) -> Answer:
        head, attends = (weights[heads.WEIGHT], weights[heads.BIAS]), self.settings.attention
        if attends is None or context is None:
            return Answer(F.linear(features, *head))
        rows, attended = attention.attend(attends, weights, features, context, alone)
        return Answer(F.linear(rows[: len(features)], *head), attended, rows[len(features) :])

    def _context(self, weights: Weights, contextualised: Tensor | None) -> Tensor | None:
        if self.settings.attention and self.settings.attention.contextualisers == "head":
            return weights[heads.WEIGHT].detach()
        return None if contextualised is None else contextualised.detach()

    def _support_features(
        self, weights: Weights, norm_set: int, support: Prepared
    ) -> tuple[Tensor, Callable]:
        """The features, and the function from their gradient to that of the weights behind them."""

        def features(adapted: Weights) -> tuple[Tensor, list[Tensor]]:
            return self.features(weights | adapted, norm_set, support)[0], []

        if not (names := self.below_head(weights)):
            return features({})[0], lambda gradient, **graph: ({},)
        return self.kernels.vjp(features, {name: weights[name] for name in names})[:2]

    def _support_gradients(self, state: State, features: Tensor, targets: Tensor) -> tuple[Weights, Answer]:
        """The support loss's gradient for the features, and for the weights above them."""

        def support_loss(inputs: Weights) -> tuple[Tensor, list[Tensor]]:
            answer = self._classify(inputs, inputs["features"], state.context)
            return self.loss(answer, targets), [part.detach() for part in answer if part is not None]

        inputs = {name: state.weights[name] for name in _above_backbone(state.weights)}
        loss, pull_back, answer = self.kernels.vjp(support_loss, inputs | {"features": features})
        return pull_back(torch.ones_like(loss), **self._graph)[0], Answer(*answer)

    def _descend(self, weights: Weights, gradients: Weights, step: int) -> Weights:
        if not self._graph["create_graph"]:
            gradients = {name: gradient.detach() for name, gradient in gradients.items()}
        return weights | {
            name: torch.addcmul(weights[name], weights[RATE + name][step], gradient, value=-1)
            for name, gradient in gradients.items()
        }

    @property
    def _graph(self) -> dict[str, bool]:
        """What the outer gradient will need of a support pass. Evaluation needs nothing."""
        training = torch.is_grad_enabled()
        second_order = training and self.settings.second_order
        return {
            "create_graph": second_order,
            "retain_graph": second_order or (training and self.settings.head.gradient),
        }


def _above_backbone(weights: Weights) -> list[str]:
    return [*(name for name in weights if name.startswith(attention.PREFIX)), heads.WEIGHT, heads.BIAS]
