"""A model adapted to one support set."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pc.config.settings import MAX_TASK_IMAGES
from pc.data.images import ImageLike
from pc.data.listing import images_under, skipped_note
from pc.features.embedder import MAX_BATCH
from pc.prediction.predictor import Predictor
from pc.util.errors import UnreadableImage, UserError
from pc.util.progress import console

BATCH = MAX_BATCH  # always, so that the number of queries does not choose the kernels
# Leaving one out repeats the work on all the others. These bound that work, in images.
_TRIAL_BUDGET = {"features": 250_000, "pixels": 5_000}
_FEWEST_TRIALS = 5


class Prediction(NamedTuple):
    image: ImageLike
    label: str | None  # None if there is an error
    probability: float | None
    probabilities: dict[str, float]  # of each class
    error: str | None = None


class Estimate(NamedTuple):
    """How many support images were labelled right by all the others."""

    correct: int
    trials: int

    @property
    def accuracy(self) -> float:
        return 100 * self.correct / self.trials


class Classifier:
    """A model that has seen a support set. Get one from `Model.adapt`."""

    def __init__(
        self,
        model: Predictor,
        examples: Mapping[str, Sequence[ImageLike]],
        pixels: Mapping[str, list[np.ndarray]],
    ) -> None:
        self.model = model
        self.examples = examples
        self.classes = sorted(examples)
        # Classes and images are put in an order of their pixels, so that no name can change an answer.
        ordered = {name: sorted(images, key=_content) for name, images in pixels.items()}
        self._order = sorted(self.classes, key=lambda name: list(map(_content, ordered[name])))
        labels = [label for label, name in enumerate(self._order) for _ in ordered[name]]
        self._targets = torch.eye(len(self._order), device=model.device)[labels]
        self._inputs = model.inputs([image for name in self._order for image in ordered[name]])
        self._states = model.states(self._inputs, self._targets)

    def predict(self, images: ImageLike | Iterable[ImageLike]) -> Iterator[Prediction]:
        """Yield a prediction for each image, in order, as they are made. A folder stands for its images."""
        remaining = each_image(images)
        together = self.model.settings.head.transductive
        while batch := list(islice(remaining, MAX_TASK_IMAGES + 1 if together else BATCH)):
            if len(batch) > MAX_TASK_IMAGES:
                method = self.model.settings.method
                raise UserError(
                    f"{method} labels its images together, and takes at most {MAX_TASK_IMAGES:,}."
                )
            found = self.model.read(batch)
            rows = iter(self._probabilities([each for each in found if isinstance(each, np.ndarray)]))
            for image, pixels in zip(batch, found, strict=True):
                if isinstance(pixels, UnreadableImage):
                    yield _unlabelled(image, pixels.cause)
                else:
                    yield self._prediction(image, next(rows))

    def leave_one_out(self) -> Estimate | None:
        """Estimate the accuracy on classes with two images or more. A large support set is sampled."""
        targets, model = self._targets, self.model
        if model.settings.head.transductive:  # a lone query says nothing of such a method
            return None
        rows = torch.nonzero(targets @ targets.sum(0) > 1).flatten().tolist()
        budget = _TRIAL_BUDGET["features" if model.settings.embeds_once else "pixels"]
        most = max(_FEWEST_TRIALS, budget // len(targets))
        rows = np.random.default_rng(0).permutation(rows)[:most].tolist()
        correct = 0
        for row in rows:
            others = torch.arange(len(targets), device=model.device) != row
            states = model.states([inputs[others] for inputs in self._inputs], targets[others])
            logits = model.logits(states, [inputs[row : row + 1] for inputs in self._inputs])
            correct += int(targets[row, int(logits.argmax())])
        return Estimate(correct, len(rows)) if rows else None

    def _probabilities(self, pixels: list[np.ndarray]) -> Iterable[Tensor]:
        if not pixels:
            return []
        settings = self.model.settings
        if settings.head.transductive and len(pixels) < len(self.classes):
            raise UserError(
                f"{settings.method} learns from the images that it labels, so it needs at least as many as "
                f"there are classes: {len(self.classes)}. For fewer, use a method such as logistic."
            )
        size = len(pixels) if settings.head.transductive else BATCH
        padded = torch.arange(size).clamp(max=len(pixels) - 1)
        batch = [inputs[padded] for inputs in self.model.inputs(pixels)]
        return self.model.logits(self._states, batch).softmax(1)

    def _prediction(self, image: ImageLike, row: Tensor) -> Prediction:
        if not row.isfinite().all():
            return _unlabelled(image, "the model's answer to it is not finite")
        by_class = dict(zip(self._order, row.tolist(), strict=True))
        label = self._order[int(row.argmax())]
        return Prediction(image, label, by_class[label], {name: by_class[name] for name in self.classes})


def each_image(images: ImageLike | Iterable[ImageLike]) -> Iterator[ImageLike]:
    """Yield the images one by one. A folder stands for its images, and an array of four axes is a stack."""
    single = (
        isinstance(images, str | bytes | bytearray | memoryview)
        or hasattr(images, "read")
        or not isinstance(images, Iterable)
        or (isinstance(images, np.ndarray) and images.ndim < 4)
    )
    for image in [images] if single else images:  # type: ignore[union-attr]
        if isinstance(image, str | PathLike) and Path(image).is_dir():
            found, skipped = images_under(Path(image))
            if skipped:
                console.print(skipped_note(skipped))
            yield from found
        else:
            yield image  # type: ignore[misc]


def _unlabelled(image: ImageLike, error: str) -> Prediction:
    return Prediction(image, label=None, probability=None, probabilities={}, error=error)


def _content(pixels: np.ndarray) -> bytes:
    return hashlib.sha256(pixels.tobytes()).digest()
