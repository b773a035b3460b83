"""LaplacianShot (Ziko, Dolz, Granger and Ben Ayed, 2020).

A query prefers the nearest prototype, and also the classes of its nearest queries. Features are normalised
as in SimpleShot, and the prototypes are rectified as in BD-CSPN, with every query.
"""

import torch
from torch import Tensor

from pc.methods.bd_cspn import rectified, shifted_onto
from pc.methods.distances import euclidean_logits
from pc.methods.metric import MetricLearner
from pc.methods.normalising import centre_of, centred_unit
from pc.models.kernels import Weights

TITLE = "LaplacianShot"
VERSION = 1
OPTIONS = {"neighbours": 3, "strength": 0.7, "steps": 20}  # the strength is the paper's lambda
SETTINGS = {"train": {"supervised": True}, "head": {"transductive": True}}


class LaplacianShot(MetricLearner):
    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        support, targets = fitted
        centre = centre_of(weights, support)
        support = centred_unit(support, centre)
        queries = shifted_onto(support, centred_unit(queries, centre))
        prototypes = rectified(support, targets, queries, surest=len(queries), scale=1)
        logits = alone = euclidean_logits(queries, prototypes).T.contiguous()  # (class, query)
        links = self.options["strength"] * self._neighbours(queries)
        for _ in range(self.options["steps"]):
            logits = alone + logits.softmax(0) @ links.T
        return logits.T

    def _neighbours(self, queries: Tensor) -> Tensor:
        """(query, query), with 1 where the second is among the first's nearest."""
        itself = torch.eye(len(queries), dtype=torch.bool, device=queries.device)
        nearness = euclidean_logits(queries, queries).masked_fill(itself, -torch.inf)
        nearest = nearness.topk(min(self.options["neighbours"], len(queries) - 1), sorted=False).indices
        return torch.zeros_like(nearness).scatter(1, nearest, 1.0)
