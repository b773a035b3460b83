"""One dataset's images, made fit for a model that was trained on another."""

from collections.abc import Collection

import numpy as np
from PIL import Image

from pc.config.settings import BackboneSettings
from pc.data.collection import Split
from pc.data.images import squeezed
from pc.data.manifest import Manifest
from pc.data.store import Store
from pc.runs.metadata import DataRecord


def converted(
    store: Store, trained_on: DataRecord, backbone: BackboneSettings, splits: Collection[Split]
) -> Store:
    """Give these splits in the size, colours and normalisation of the training data."""
    own = store.manifest.data
    # What a backbone converts by itself is left to it, so that no detail is lost on the way.
    height, width = (own if backbone.size else trained_on).shape[:2]
    channels = (own if backbone.timm else trained_on).shape[2]
    form = {"shape": (height, width, channels), "mean": trained_on.mean, "std": trained_on.std}
    data = own.model_copy(update=form)
    needs_ink = trained_on.drawings and not own.drawings
    if data.shape == own.shape and not needs_ink:
        return Store(store.images, store.manifest.model_copy(update={"data": data}))

    classes = []
    rows: list[int] = []
    for member in store.manifest.classes:
        if member.split in splits:
            classes.append(member.model_copy(update={"start": len(rows)}))
            rows += range(member.start, member.start + member.count)
    images = np.empty((len(rows), *data.shape), np.uint8)
    for image, row in zip(images, rows, strict=True):
        picture = Image.fromarray(store.images[row].squeeze(2) if own.shape[2] == 1 else store.images[row])
        grey = channels == 1 or needs_ink
        image[:] = squeezed(picture.convert("L") if grey else picture, (width, height), needs_ink)
    return Store(images, Manifest(data=data, classes=classes))
