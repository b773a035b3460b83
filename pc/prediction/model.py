"""A model that is ready to be shown a support set."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import torch

from pc.config.settings import MAX_TASK_IMAGES, Settings
from pc.data.images import ImageLike
from pc.data.listing import class_name, list_classes
from pc.methods.assembly import untrained_head
from pc.prediction.classifier import Classifier, each_image
from pc.prediction.predictor import Predictor
from pc.runs.metadata import DataRecord
from pc.training.first_weights import first_weights
from pc.util.errors import UnreadableImage, UserError
from pc.util.paths import at_home
from pc.util.progress import console

ByClass = Mapping[str, ImageLike | Iterable[ImageLike]]
Support = str | PathLike[str] | ByClass


class Model(Predictor):
    """A trained or pretrained model. Get one from `pc.load`."""

    @classmethod
    def pretrained(cls, settings: Settings, device: torch.device) -> Self:
        side = settings.backbone.size or 224
        data = DataRecord(
            key="", digest="", standard=True, note="", shape=(side, side, 3), mean=(0,), std=(1,)
        )
        weights = untrained_head(settings, data.shape) | first_weights(settings, data.shape, None)
        return cls(settings, data, [{name: value.to(device) for name, value in weights.items()}], device)

    def adapt(
        self,
        support: Support,
        *more: Support,
        path_column: str | int | None = None,
        label_column: str | int | None = None,
    ) -> Classifier:
        """Learn classes from folders of class folders, CSV files, or dicts of images by class name."""
        examples = _joined([_by_class(each, path_column, label_column) for each in (support, *more)])
        self._refuse_misfit(examples)
        pixels = {}
        for name, images in examples.items():
            found = self.read(images)
            if unreadable := [each for each in found if isinstance(each, UnreadableImage)]:
                raise unreadable[0]
            pixels[name] = [each for each in found if isinstance(each, np.ndarray)]
        return Classifier(self, examples, pixels)

    def _refuse_misfit(self, examples: Mapping[str, Sequence[ImageLike]]) -> None:
        settings = self.settings
        images = sum(map(len, examples.values()))
        if len(examples) < 2:
            raise UserError(f"The support set needs two classes or more, but has {list(examples)}.")
        if empty := [name for name in examples if not examples[name]]:
            raise UserError(f"The class '{empty[0]}' has no image.")
        if images > MAX_TASK_IMAGES:
            raise UserError(f"The support set has {images:,} images, over the limit of {MAX_TASK_IMAGES:,}.")
        if settings.head.start == "learned" and len(examples) != settings.task.ways:
            raise UserError(
                f"This {settings.method} model has a head for exactly {settings.task.ways} classes, but the "
                f"support set has {len(examples)}. Train one with --ways {len(examples)}, or use a method "
                "that takes any number, such as protonet."
            )


def _joined(supports: Sequence[ByClass]) -> dict[str, list[ImageLike]]:
    """A file that an earlier set has is not added again, or leaving one out would leave its twin in."""
    examples: dict[str, list[ImageLike]] = {}
    earlier: dict[Path, str] = {}
    for support in supports:
        added = {}
        for name, images in support.items():
            examples.setdefault(name, [])
            for image in each_image(images):
                if isinstance(image, str | PathLike):
                    file = Path(image).resolve()
                    if earlier.get(file, name) != name:
                        raise UserError(f"{image} is an example of both '{earlier[file]}' and '{name}'.")
                    if file in earlier:
                        continue
                    added[file] = name
                examples[name].append(image)
        earlier |= added
    return examples


def _by_class(support: Support, path_column: str | int | None, label_column: str | int | None) -> ByClass:
    if isinstance(support, Mapping):
        return support
    listing = list_classes(at_home(support), path_column, label_column)
    for note in listing.notes():
        console.print(note)
    classes: dict[str, list[ImageLike]] = {}
    for image in listing.images:
        classes.setdefault(class_name(image.label, image.group), []).append(image.path)
    return classes
