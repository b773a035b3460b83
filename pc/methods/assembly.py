"""From a run's settings to its learner, its first weights and its episodes."""

from functools import cache

import torch

from pc.config.declared import declared_methods
from pc.config.settings import Settings
from pc.data.collection import Split
from pc.data.episodes import Episodes, episodes_of
from pc.data.store import Store
from pc.methods.gradient import GradientLearner
from pc.methods.learner import Learner
from pc.methods.metric import MetricLearner
from pc.methods.own_module import OwnModule
from pc.methods.protonet import PrototypicalNetwork
from pc.models.kernels import PLAIN, Kernels, Weights
from pc.models.network import Shape
from pc.util.errors import UserError, choose
from pc.util.plugins import class_in


def make_learner(
    settings: Settings, shape: Shape, kernels: Kernels = PLAIN, auxiliary_loss: bool = False
) -> Learner:
    """Make the learner for images of the shape (height, width, channels)."""
    return _kind_of(settings)(settings, shape, kernels, auxiliary_loss)


def initial_weights(settings: Settings, shape: Shape) -> Weights:
    return make_learner(settings, shape).initial_weights()


def untrained_head(settings: Settings, shape: Shape) -> Weights:
    """Give the head's first weights, if they are single numbers, such as a scale, that need no training."""
    weights = make_learner(settings, shape).head_weights(torch.Generator().manual_seed(settings.seed))
    if layers := [name for name, value in weights.items() if value.numel() > 1]:
        raise UserError(
            f"{settings.method} has weights that only its own training can set, such as {layers[0]}. "
            "To start that training from another run's backbone, use train.start_from."
        )
    return weights


def feature_size(settings: Settings, shape: Shape) -> int:
    return make_learner(settings, shape).feature_size


def split_episodes(settings: Settings, store: Store, split: Split) -> Episodes:
    """Give a split's episodes, with the noise that a random head is drawn from."""
    noise_size = feature_size(settings, store.manifest.data.shape) if settings.head.start == "random" else 0
    return episodes_of(settings, store.manifest, split, noise_size)


def _kind_of(settings: Settings) -> type[Learner]:
    head = settings.head
    if head.code:
        return OwnModule
    if head.built_in:
        kind = _declared(head.built_in)
        if issubclass(kind, MetricLearner) == bool(settings.inner):
            raise UserError(
                f"{head.built_in} and its SETTINGS disagree: a MetricLearner has no `inner` part, "
                "and any other learner needs one."
            )
        return kind
    if settings.inner or settings.attention or head.start != "prototypes":
        return GradientLearner
    return PrototypicalNetwork


@cache
def _declared(name: str) -> type[Learner]:
    choose(declared_methods(), name, "method")  # a run folder may name any module
    return class_in(f"pc.methods.{name}", Learner)  # type: ignore[type-abstract]
