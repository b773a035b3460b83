"""Ordinary supervised training: a linear layer learns all the training classes, and is then thrown away."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.config.settings import Settings
from pc.data.batches import Batches
from pc.data.store import Store
from pc.data.tasks import Loader, Task
from pc.execution.loop import kernels_for
from pc.features.embedder import Embedder
from pc.methods import losses
from pc.methods.learner import BASE_MEAN, Answer, Learner, State
from pc.models import conv4, projection
from pc.models.backbones import CalibratedConv4, Prepared, backbone_of
from pc.models.kernels import Weights

PREFIX = "classifier."
_CALIBRATING_IMAGES = 512


class AllClasses(Learner):
    """A learner whose tasks are batches: they have no support set, and every training class."""

    def adapt(self, weights: Weights, support: Prepared, task: Task, steps: int) -> Iterator[State]:
        yield State(weights, None)

    def answer(self, state: State, queries: Prepared) -> Answer:
        features, _ = self.features(state.weights, 0, queries)
        return Answer(F.linear(features, state.weights[f"{PREFIX}weight"], state.weights[f"{PREFIX}bias"]))

    def meta_loss(self, weights: Weights, task: Task, step_weights: Tensor) -> tuple[Tensor, Tensor]:
        answer = self.answer(State(weights, None), *self.backbone.prepare(weights, task.queries))
        return self.loss(answer, task.query_targets), losses.correct(answer.logits, task.query_targets)


def classifier_weights(classes: int, features: int) -> Weights:
    return {f"{PREFIX}weight": torch.zeros(classes, features), f"{PREFIX}bias": torch.zeros(classes)}


@torch.no_grad()
def calibrate(settings: Settings, store: Store, weights: Weights) -> None:
    """Set Conv4's batch-norm statistics and the mean feature, in place, from unchanged training images."""
    data, device = store.manifest.data, weights[BASE_MEAN].device
    pixels = store.images[Batches(settings, store.manifest).sample(_CALIBRATING_IMAGES)]
    backbone = backbone_of(settings, data.shape, kernels_for(settings, device))
    if isinstance(backbone, CalibratedConv4):
        images = Loader(data, settings, device).images(torch.from_numpy(pixels).to(device))
        weights[conv4.STATISTICS].copy_(backbone.statistics(weights, images))
    features = torch.from_numpy(Embedder(settings, data, weights, device)([*pixels])[:, 0]).to(device)
    weights[BASE_MEAN].copy_(projection.project(weights, features, settings.head).mean(0))
