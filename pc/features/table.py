"""The features of a dataset's images. A frozen or pretrained backbone's are kept on disk."""

import hashlib
import random
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pc.features.embedder import Embedder
from pc.runs import feature_cache
from pc.util.files import write_atomically
from pc.util.progress import console

_SHARE_EVERY_SECONDS = 3


class FeatureTable:
    """Features by row, as the images are. An image is known by its pixels, so datasets share features."""

    def __init__(self, images: np.ndarray, embedder: Embedder, on_disk: bool) -> None:
        self.images = images
        self.embedder = embedder
        backbone = embedder.settings.backbone
        owner = backbone.name if backbone.tune == "none" else feature_cache.OF_A_RUN
        self.folder = feature_cache.folder_for(owner, embedder.key) if on_disk else None
        self._features = np.empty(0, np.float32)  # (slot, view, feature), with room to grow
        self._slots: dict[bytes, int] = {}  # by an image's hash
        self._slot_of_row = np.full(len(images), -1)
        self._unsaved: list[bytes] = []
        self._files: set[str] = set()
        self._share()

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        self._fill(rows)
        return self._features[self._slot_of_row[rows]]

    def prefetch(self, rows: np.ndarray) -> None:
        self._fill(rows)
        self._share()

    def _fill(self, rows: np.ndarray) -> None:
        new_rows = np.unique(rows[self._slot_of_row[rows] < 0]).tolist()
        if not new_rows:
            return
        keys = {row: hashlib.sha256(self.images[row].tobytes()).digest() for row in new_rows}
        missing = [row for row in new_rows if keys[row] not in self._slots]
        # In an order of its own, so that runs side by side share the work and do not repeat it.
        random.SystemRandom().shuffle(missing)
        at_once = self.embedder.batch * torch.get_num_threads() * 4
        if len(missing) > 20 * at_once and self.folder:
            console.print(
                f"Working out the features of {len(missing):,} images, to keep in {feature_cache.CACHE}."
            )
        while missing:
            next_rows = [row for row in missing[-at_once:] if keys[row] not in self._slots]
            del missing[-at_once:]
            if next_rows:
                next_keys = [keys[row] for row in next_rows]
                self._add(next_keys, self.embedder([self.images[row] for row in next_rows]))
                self._unsaved += next_keys
            if time.monotonic() > self._shared_at + _SHARE_EVERY_SECONDS:
                self._share()
        self._slot_of_row[new_rows] = [self._slots[keys[row]] for row in new_rows]

    def _add(self, keys: Iterable[bytes], features: np.ndarray) -> None:
        used = len(self._slots)
        slots = [self._slots.setdefault(key, len(self._slots)) for key in keys]
        if len(self._slots) > len(self._features):
            grown = np.empty((2 * len(self._slots), *features.shape[1:]), features.dtype)
            if used:
                grown[:used] = self._features[:used]
            self._features = grown
        self._features[slots] = features

    def _share(self) -> None:
        """Write what this process has worked out, and read what others have."""
        keys = self._unsaved
        self._unsaved = []
        self._shared_at = time.monotonic()
        if not self.folder:
            return
        if keys:
            name = f"{uuid.uuid4().hex}.safetensors"
            features = self._features[[self._slots[key] for key in keys]]
            names = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1)
            write_atomically(self.folder / name, save({"images": names, "features": features}))
            self._files.add(name)
        for path in self.folder.glob("[!.]*.safetensors"):
            if path.name not in self._files:
                self._files.add(path.name)
                with suppress(SafetensorError, FileNotFoundError):  # what is lost is worked out again
                    saved = load(path.read_bytes())
                    self._add(map(bytes, saved["images"]), saved["features"])
