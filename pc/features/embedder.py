"""From stored pixels to a backbone's features, in batches of one size."""

import hashlib
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch

from pc.config.own_code import hash_of
from pc.config.settings import Settings
from pc.data.tasks import Loader, viewed
from pc.execution.cores import Cores
from pc.execution.loop import kernels_for
from pc.models.backbones import backbone_of
from pc.models.kernels import Weights
from pc.models.network import input_sides
from pc.runs.metadata import DataRecord
from pc.util.hashing import digest

_BATCH_AT_224 = {"cpu": 4, "cuda": 64}
MAX_BATCH = 128


class Embedder:
    """A function from stored pixels to (image, view, feature)."""

    def __init__(
        self, settings: Settings, data: DataRecord, weights: Weights, device: torch.device, views: int = 1
    ) -> None:
        self.settings = settings
        self.data = data
        self.device = device
        self.views = views
        self.backbone = backbone_of(settings, data.shape, kernels_for(settings, device))
        self.weights = weights
        self.loader = Loader(data, settings, device)
        fitting = _BATCH_AT_224[device.type] * 224**2 // math.prod(input_sides(settings.backbone, data.shape))
        self.batch = min(max(1, fitting), MAX_BATCH)
        self.cores = Cores(device.type == "cpu")

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Embed the images in batches of one size, so that their number does not choose the kernels."""
        features = self._features

        def embed(first: int) -> np.ndarray:
            rows = range(first, first + self.batch)
            pixels = torch.from_numpy(np.stack([images[min(row, len(images) - 1)] for row in rows]))
            batch = self.loader.images(pixels.to(self.device))
            return torch.stack([features(viewed(batch, view)) for view in range(self.views)], 1).cpu().numpy()

        with self.cores.shared():
            batches = list(self.cores.map(embed, range(0, len(images), self.batch)))
            return np.concatenate(batches)[: len(images)]

    @cached_property
    def key(self) -> str:
        """Names all that the features depend on, other than the pixels and the versions of code."""
        sha = hashlib.sha256()
        for _, value in sorted(self.backbone.own(self.weights).items()):
            sha.update(value.detach().cpu().numpy().tobytes())
        backbone = self.settings.backbone.model_dump(exclude={"views"})
        data = self.data
        inputs = data.shape, data.mean, data.std, self.views, self.device.type
        code = hash_of(self.settings.backbone.code)
        return digest(backbone, sha.hexdigest(), code, self.backbone.size, inputs)

    @cached_property
    def _features(self) -> Callable[[torch.Tensor], torch.Tensor]:
        return self.backbone.embedder(self.weights)
