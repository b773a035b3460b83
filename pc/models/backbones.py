"""What the learner asks of a backbone, and how each kind answers."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol

import torch
from torch import Tensor

from pc.config.settings import Settings
from pc.data.tasks import are_features
from pc.models import conv4
from pc.models.kernels import Kernels, Weights
from pc.models.network import Network, Shape, input_sides, network, resized

Prepared = Any  # a set of images, after the work that no inner step changes
Statistics = Any  # of batch norm


class Backbone(Protocol):
    @property
    def size(self) -> int:
        """Of its features."""

    @property
    def cells(self) -> tuple[int, int]:
        """The rows and columns of the map that its features are."""

    @property
    def adapted(self) -> list[str]:
        """The weights that an inner loop adapts."""

    @property
    def frozen(self) -> list[str]:
        """The weights that no optimiser changes."""

    def initial_weights(self, generator: torch.Generator) -> Weights: ...

    def prepare(self, weights: Weights, *sets: Tensor) -> list[Prepared]: ...

    def features(
        self, weights: Weights, step: int, images: Prepared, given: Statistics = None
    ) -> tuple[Tensor, Statistics]:
        """(image, feature), and the statistics that normalised them: the batch's own unless given."""


def backbone_of(settings: Settings, shape: Shape, kernels: Kernels) -> "Conv4 | Module":
    if settings.backbone.conv4:
        return (CalibratedConv4 if settings.train.supervised else Conv4)(settings, shape, kernels)
    return Module(settings, network(settings, shape))


@dataclass(frozen=True)
class Conv4:
    settings: Settings
    shape: Shape
    kernels: Kernels

    @property
    def size(self) -> int:
        return prod(self.cells) * self._filters

    @property
    def cells(self) -> tuple[int, int]:
        height, width = input_sides(self.settings.backbone, self.shape)
        return height >> conv4.BLOCKS, width >> conv4.BLOCKS

    @property
    def adapted(self) -> list[str]:
        return [*conv4.FILTERS]

    @property
    def frozen(self) -> list[str]:
        return []

    def initial_weights(self, generator: torch.Generator) -> Weights:
        return conv4.initial_weights(self.shape[2], self._filters, max(self.settings.steps, 1), generator)

    def prepare(self, weights: Weights, *sets: Tensor) -> list[Prepared]:
        sides = input_sides(self.settings.backbone, self.shape)
        return [conv4.prepare(resized(images, sides), self.kernels) for images in sets]

    def features(
        self, weights: Weights, step: int, images: Prepared, given: Statistics = None
    ) -> tuple[Tensor, Statistics]:
        return conv4.features(weights, step, images, self.kernels, given)

    def own(self, weights: Weights) -> Weights:
        """Pick out the weights that its features depend on."""
        return {name: value for name, value in weights.items() if name.startswith(("conv.", "norm."))}

    def embedder(self, weights: Weights) -> Callable[[Tensor], Tensor]:
        """Give the function from images to features, for weights that stand still."""
        return torch.no_grad()(lambda images: self.features(weights, 0, *self.prepare(weights, images))[0])

    @property
    def _filters(self) -> int:
        return self.settings.backbone.filters or 0


@dataclass(frozen=True)
class CalibratedConv4(Conv4):
    """Outside training, its batch norm uses the training images' statistics, which are among its weights."""

    @property
    def frozen(self) -> list[str]:
        return [conv4.STATISTICS]

    def initial_weights(self, generator: torch.Generator) -> Weights:
        unit = torch.tensor([[0.0], [1.0]]).repeat(conv4.BLOCKS, 1, self._filters)
        return super().initial_weights(generator) | {conv4.STATISTICS: unit}

    def statistics(self, weights: Weights, images: Tensor) -> Tensor:
        """Give these images' statistics, in the form of its weight."""
        _, found = super().features(weights, 0, *super().prepare(weights, images))
        return torch.stack([torch.stack(block) for block in found])

    def prepare(self, weights: Weights, *sets: Tensor) -> list[Prepared]:
        if are_features(sets[0]):
            return [views[:, 0] for views in sets]
        given = None if torch.is_grad_enabled() else [tuple(block) for block in weights[conv4.STATISTICS]]
        prepared = super().prepare(weights, *sets)
        return [conv4.features(weights, 0, images, self.kernels, given)[0] for images in prepared]

    def features(
        self, weights: Weights, step: int, images: Prepared, given: Statistics = None
    ) -> tuple[Tensor, Statistics]:
        return images, None


@dataclass(frozen=True)
class Module:
    """Unless an inner loop adapts it, an image's features need one pass, which `prepare` makes."""

    settings: Settings
    network: Network

    @property
    def size(self) -> int:
        return self.network.size

    @property
    def cells(self) -> tuple[int, int]:
        return self.network.cells

    @property
    def adapted(self) -> list[str]:
        return self.network.trainable if self.settings.adapts_backbone else []

    @property
    def frozen(self) -> list[str]:
        return sorted({*self.network.function.names} - {*self.network.trainable})

    def initial_weights(self, generator: torch.Generator) -> Weights:
        function = self.network.function
        if self.settings.backbone.timm:  # stand-ins, until the pretrained ones are laid over them
            return function.weights_of(function.module)
        return function.initial_weights(self.settings.seed)

    def prepare(self, weights: Weights, *sets: Tensor) -> list[Prepared]:
        if self.settings.adapts_backbone:
            return [*sets]
        if are_features(sets[0]):
            return [views[:, 0] for views in sets]
        # As one batch: five support images would give batch norm nothing to go on.
        features = self.network.features(weights, torch.cat(sets), training=torch.is_grad_enabled())
        return [*features.split([len(images) for images in sets])]

    def features(
        self, weights: Weights, step: int, images: Prepared, given: Statistics = None
    ) -> tuple[Tensor, Statistics]:
        if not self.settings.adapts_backbone:
            return images, None
        if given is None:
            return self.network.with_own_statistics(weights, images)
        return self.network.features(weights | given, images, training=False), given

    def own(self, weights: Weights) -> Weights:
        return self.network.function.own(weights)

    def embedder(self, weights: Weights) -> Callable[[Tensor], Tensor]:
        return self.network.embedder(weights)
