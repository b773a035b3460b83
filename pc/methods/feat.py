"""FEAT (Ye, Hu, Zhan and Sha, 2020): the prototypes attend to each other before the queries meet them.

In training, each class's images also attend to each other, and should stay nearest to their own class's
centre. There is no dropout. The paper starts from a pretrained backbone, which `train.start_from` gives.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods import heads, losses
from pc.methods.distances import euclidean_logits
from pc.methods.metric import MetricLearner
from pc.models.initial import xavier
from pc.models.kernels import Weights

TITLE = "FEAT"
VERSION = 1
OPTIONS = {"temperature": 16.0, "contrast": 0.1}  # the weight of the further loss
POSITIVE = ["temperature"]

_LAYERS = ("query", "key", "value", "output")


class EmbeddingAdaptation(MetricLearner):
    independent_queries = True

    def head_weights(self, generator: torch.Generator) -> Weights:
        size = self.feature_size
        return {f"head.{name}": xavier((size, size), generator) for name in _LAYERS} | {
            "head.output_bias": torch.zeros(size),
            "head.norm_scale": torch.ones(size),
            "head.norm_shift": torch.zeros(size),
        }

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> Tensor:
        """Give the adapted (class, feature) prototypes."""
        return _attend(weights, heads.prototypes(support, targets))

    def classify(self, weights: Weights, prototypes: Tensor, queries: Tensor) -> Tensor:
        return euclidean_logits(queries, prototypes) / self.options["temperature"]

    def extra_loss(
        self, weights: Weights, support: Tensor, targets: Tensor, queries: Tensor, query_targets: Tensor
    ) -> Tensor:
        """The contrastive loss: each image as it was before attention, against the centres after it."""
        images, classes = torch.cat([support, queries]), torch.cat([targets, query_targets])
        centres = heads.prototypes(_attend(weights, images, allowed=classes @ classes.T > 0), classes)
        return self.options["contrast"] * losses.cross_entropy(
            self.classify(weights, centres, images), classes
        )


def _attend(weights: Weights, rows: Tensor, allowed: Tensor | None = None) -> Tensor:
    """One head of self-attention over (row, feature), with a skip connection and a layer norm."""
    queries, keys, values = (rows @ weights[f"head.{name}"] for name in _LAYERS[:3])
    scores = queries @ keys.T / math.sqrt(rows.shape[1])
    if allowed is not None:
        scores = scores.masked_fill(~allowed, -torch.inf)
    change = scores.softmax(1) @ values @ weights["head.output"] + weights["head.output_bias"]
    return F.layer_norm(rows + change, rows.shape[1:], weights["head.norm_scale"], weights["head.norm_shift"])
