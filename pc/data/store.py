"""A prepared dataset: one uint8 array, and a manifest that says which rows are which class."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, model_validator

from pc.data.collection import Split
from pc.data.paths import IMAGES_FILE, MANIFEST_FILE
from pc.errors import UserError
from pc.records import DataRecord, Record


class ImageClass(BaseModel, frozen=True):
    name: str
    split: Split
    group: str  # such as its alphabet; empty if tasks are not drawn within groups
    start: int  # its first row
    count: int


class Manifest(Record):
    data: DataRecord
    classes: list[ImageClass]

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        for name, times in Counter(each.name for each in self.classes).items():
            if times > 1:
                raise ValueError(f"class {name} is listed {times} times")
        row = 0
        for each in self.classes:
            if each.start != row:
                raise ValueError(f"class {each.name} does not start where the one before it ends")
            row += each.count
        return self


class Store(NamedTuple):
    images: np.ndarray  # uint8 (image, height, width, channel)
    manifest: Manifest


def open_store(folder: Path) -> Store:
    manifest = Manifest.read(folder / MANIFEST_FILE)
    damaged = f"{folder / IMAGES_FILE} is damaged. Delete {folder} and prepare the dataset again."
    try:
        # Copy-on-write, because torch warns about read-only arrays. The file never changes.
        images = np.load(folder / IMAGES_FILE, mmap_mode="c")
    except (OSError, ValueError, EOFError) as error:
        raise UserError(damaged) from error
    rows = sum(each.count for each in manifest.classes)
    if (images.dtype, images.shape) != (np.uint8, (rows, *manifest.data.shape)):
        raise UserError(damaged)
    return Store(images, manifest)
