"""The nearest example by modified Hausdorff distance (Dubuisson and Jain, 1994), between centred ink.

It is the baseline that Omniglot's authors give for their trials. It reads pixels, and has no backbone.
"""

from dataclasses import dataclass
from math import prod

import torch
from torch import Tensor

from pc.methods.metric import MetricLearner
from pc.models.backbones import Backbone, Prepared, Statistics
from pc.models.kernels import Weights
from pc.models.network import Shape
from pc.util.errors import UserError

TITLE = "Modified Hausdorff distance"
VERSION = 1
SETTINGS = {"train": {"iterations": 0}}

_FAR = 1e9  # squared pixels


class Hausdorff(MetricLearner):
    independent_queries = True

    @property
    def backbone(self) -> Backbone:
        settings = self.settings
        if not settings.backbone.conv4 or settings.head.projection or settings.train.supervised:
            raise UserError("hausdorff compares pixels, so it takes no backbone, projection or pretraining.")
        return Ink(self.shape)

    def head_weights(self, generator: torch.Generator) -> Weights:
        """Training can change how sure the answers are, and never what they are."""
        return {"head.log_scale": torch.zeros(())}

    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        support, targets = fitted
        examples, drawings = (each.unflatten(1, self.shape[:2]) for each in (support, queries))
        distances = torch.stack(
            [
                torch.stack([modified_hausdorff(drawing, example) for example in examples])
                for drawing in drawings
            ]
        )
        by_class = torch.where(targets > 0, distances[:, :, None], torch.inf).amin(1)
        return -weights["head.log_scale"].exp() * by_class


def modified_hausdorff(one: Tensor, other: Tensor) -> Tensor:
    """Give the distance in pixels between two (height, width) masks, with their centres of mass together."""
    return torch.maximum(_mean_distance(one, other), _mean_distance(other, one))


def _mean_distance(source: Tensor, target: Tensor) -> Tensor:
    """From each of the source's pixels to the target's nearest, which is found an axis at a time."""
    down, across = (
        (_centred(source.sum(axis))[:, None] - _centred(target.sum(axis))).square() for axis in (1, 0)
    )
    within_rows = (_FAR * (1 - target)[:, None] + across).amin(2)  # (target's row, source's column)
    nearest = (down[:, :, None] + within_rows).amin(1).sqrt()
    return (source * nearest).sum() / source.sum()


def _centred(mass: Tensor) -> Tensor:
    places = torch.arange(len(mass), dtype=mass.dtype, device=mass.device)
    return places - places @ mass / mass.sum()


@dataclass(frozen=True)
class Ink:
    """Stands in for a backbone. A feature is 1 if its pixel is in the brighter half of the image's range."""

    shape: Shape

    @property
    def size(self) -> int:
        return prod(self.cells)

    @property
    def cells(self) -> tuple[int, int]:
        return self.shape[:2]

    @property
    def adapted(self) -> list[str]:
        return []

    @property
    def frozen(self) -> list[str]:
        return []

    def initial_weights(self, generator: torch.Generator) -> Weights:
        return {}

    def prepare(self, weights: Weights, *sets: Tensor) -> list[Prepared]:
        return [*sets]

    def features(
        self, weights: Weights, step: int, images: Prepared, given: Statistics = None
    ) -> tuple[Tensor, Statistics]:
        grey = images.mean(1).flatten(1)
        middle = (grey.amin(1, keepdim=True) + grey.amax(1, keepdim=True)) / 2
        return (grey >= middle).to(grey.dtype), None
