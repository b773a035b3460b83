"""Transductive fine-tuning (Dhillon, Chaudhari, Ravichandran and Soatto, 2020).

A linear layer on unit features starts at the unit class means. It learns to fit the support set and to be
sure of each query. The paper tunes the backbone too, and we leave it frozen.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods import heads, losses
from pc.methods.metric import MetricLearner
from pc.methods.solvers import minimise
from pc.models.kernels import Weights

TITLE = "Transductive fine-tuning"
VERSION = 1
OPTIONS = {"steps": 25, "rate": 0.00005, "scale": 10.0}
POSITIVE = ["scale"]
SETTINGS = {"train": {"supervised": True}, "head": {"transductive": True}}


class TransductiveFineTuning(MetricLearner):
    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        support, targets = fitted
        samples, options = F.normalize(torch.cat([support, queries])), self.options

        def loss(layer: Tensor) -> Tensor:
            cross_entropy, of_queries = losses.class_first_terms(
                options["scale"] * (layer @ samples.T), targets
            )
            return cross_entropy + losses.entropy(of_queries)

        start = F.normalize(heads.prototypes(samples[: len(support)], targets))
        layer = minimise(loss, start, options["steps"], options["rate"], self.kernels)
        return options["scale"] * (samples[len(support) :] @ layer.T)
