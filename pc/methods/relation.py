"""Relation Network (Sung, Yang, Zhang, Xiang, Torr and Hospedales, 2018).

A small network scores each query's feature map beside each class's, and learns by squared error. We take a
class's mean map for its sum, so that classes may differ in size. We normalise each pair on its own, where the
paper's batch norm would make an answer depend on the other queries.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods import heads
from pc.methods.learner import Answer
from pc.methods.metric import MetricLearner
from pc.models.initial import xavier
from pc.models.kernels import Weights, convolve

TITLE = "Relation Network"
VERSION = 1
OPTIONS = {"filters": 64, "hidden": 8}
POSITIVE = ["filters", "hidden"]
SETTINGS = {"head": {"maps": True}}

_FIRST_BIAS = -2.0  # most pairs differ in class


class RelationNetwork(MetricLearner):
    independent_queries = True

    def head_weights(self, generator: torch.Generator) -> Weights:
        filters, hidden = self.options["filters"], self.options["hidden"]
        cells = math.prod(max(1, side // 4) for side in self.backbone.cells)
        shapes = {
            "class": (3, 3, self.channels, filters),
            "query": (3, 3, self.channels, filters),
            "pair": (3, 3, filters, filters),
            "hidden": (cells * filters, hidden),
            "output": (hidden, 1),
        }
        return {f"head.{name}": xavier(shape, generator) for name, shape in shapes.items()} | {
            "head.norm_scale": torch.ones(2, filters),
            "head.norm_shift": torch.zeros(2, filters),
            "head.hidden_bias": torch.zeros(hidden),
            "head.output_bias": torch.tensor(_FIRST_BIAS),
        }

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> Tensor:
        """Give each class's half of the first convolution, which is linear and so need not see each pair."""
        means = heads.prototypes(support.flatten(1), targets).unflatten(1, support.shape[1:])
        return _convolve(means.movedim(1, 3), weights["head.class"])

    def classify(self, weights: Weights, classes: Tensor, queries: Tensor) -> Tensor:
        pairs = _convolve(queries.movedim(1, 3), weights["head.query"])[:, None] + classes
        x = _finish_block(weights, 0, pairs.flatten(0, 1))
        x = _finish_block(weights, 1, _convolve(x, weights["head.pair"]))
        hidden = F.relu(x.flatten(1) @ weights["head.hidden"] + weights["head.hidden_bias"])
        return (hidden @ weights["head.output"] + weights["head.output_bias"]).view(len(queries), -1)

    def loss(self, answer: Answer, targets: Tensor) -> Tensor:
        return (answer.logits.sigmoid() - targets).square().sum(1).mean()


def _convolve(x: Tensor, filters: Tensor) -> Tensor:
    """On (pair, height, width, channel). Of a map of one cell, only the middle tap sees anything."""
    return x @ filters[1, 1] if x.shape[1:3] == (1, 1) else convolve(x, filters)


def _finish_block(weights: Weights, block: int, x: Tensor) -> Tensor:
    """Normalise, pool where the map has room, and activate."""
    scale, shift = (weights[f"head.norm_{name}"][block].expand(x.shape[1:]) for name in ("scale", "shift"))
    x = F.layer_norm(x, x.shape[1:], scale, shift)
    window = [min(2, side) for side in x.shape[1:3]]
    return F.relu(F.max_pool2d(x.movedim(3, 1), window).movedim(1, 3))
