"""FRN (Wertheimer, Tang and Hariharan, 2021): the class whose cells best reconstruct the query's map wins.

Each reconstruction is a ridge regression, solved among channels so that classes may differ in size.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods.metric import MetricLearner
from pc.methods.solvers import inverse
from pc.models.kernels import Weights

TITLE = "FRN"
VERSION = 1
OPTIONS = {"scale": 10.0, "orthogonality": 0.03}  # the weight of the further loss
POSITIVE = ["scale"]
SETTINGS = {"head": {"maps": True}}


class FeatureMapReconstruction(MetricLearner):
    independent_queries = True

    def head_weights(self, generator: torch.Generator) -> Weights:
        return {
            "head.log_penalty": torch.zeros(()),  # the paper's alpha
            "head.log_gain": torch.zeros(()),  # beta
            "head.log_scale": torch.tensor(self.options["scale"]).log(),
        }

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> Tensor:
        """Give the (class, channel, channel) maps from a cell to its reconstruction."""
        cells = _cells(support)
        grams = _grams(cells, targets)
        pooled = targets.sum(0)[:, None, None] * cells.shape[1]
        penalty = pooled / self.channels * weights["head.log_penalty"].exp()
        return weights["head.log_gain"].exp() * inverse(grams, penalty) @ grams

    def classify(self, weights: Weights, reconstructors: Tensor, queries: Tensor) -> Tensor:
        cells = _cells(queries)
        errors = torch.einsum("qrd,cde->qcre", cells, reconstructors) - cells[:, None]
        return -weights["head.log_scale"].exp() * errors.square().sum(3).mean(2)

    def extra_loss(
        self, weights: Weights, support: Tensor, targets: Tensor, queries: Tensor, query_targets: Tensor
    ) -> Tensor:
        """The squared cosines between cells of different classes, with each pair counted once."""
        grams = _grams(F.normalize(_cells(support), dim=2), targets).flatten(1)
        return self.options["orthogonality"] * (grams @ grams.T).triu(1).sum()


def _cells(maps: Tensor) -> Tensor:
    """(sample, cell, channel), scaled so that a cell's length does not grow with the channels."""
    return maps.flatten(2).mT / math.sqrt(maps.shape[1])


def _grams(cells: Tensor, targets: Tensor) -> Tensor:
    """(class, channel, channel): each class's sum of its cells' outer products."""
    rows, classes = cells.flatten(0, 1), targets.repeat_interleave(cells.shape[1], 0)
    return (classes.T[:, :, None] * rows).mT @ rows
