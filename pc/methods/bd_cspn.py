"""BD-CSPN (Liu, Song and Qin, 2020): prototypes, rectified with the queries that they are surest of.

The queries are first shifted onto the support set's mean. Cosines decide throughout.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods import heads
from pc.methods.metric import MetricLearner
from pc.models.kernels import Weights

TITLE = "BD-CSPN"
VERSION = 1
OPTIONS = {"surest": 8, "scale": 10.0}  # how many queries a class takes in; the paper's Z and epsilon
POSITIVE = ["surest", "scale"]
SETTINGS = {"train": {"supervised": True}, "head": {"transductive": True}}


class PrototypeRectification(MetricLearner):
    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        support, targets = fitted
        support = F.normalize(support)
        queries = shifted_onto(support, F.normalize(queries))
        scale = self.options["scale"]
        prototypes = rectified(support, targets, queries, self.options["surest"], scale)
        return scale * cosines(prototypes, queries).T


def shifted_onto(support: Tensor, queries: Tensor) -> Tensor:
    return queries + (support.mean(0) - queries.mean(0))


def cosines(prototypes: Tensor, samples: Tensor) -> Tensor:
    """(class, sample)."""
    return F.normalize(prototypes) @ samples.T / samples.norm(dim=1).clamp(min=1e-12)


def rectified(support: Tensor, targets: Tensor, queries: Tensor, surest: int, scale: float) -> Tensor:
    """Give (class, feature) means of the support and the surest queries, weighted by their cosines."""
    plain = heads.prototypes(support, targets)
    of_support, of_queries = cosines(plain, support), cosines(plain, queries)
    taken = of_queries.masked_fill(of_queries < of_queries.amax(0), -torch.inf)
    if surest < len(queries):
        taken = taken.masked_fill(taken < taken.topk(surest).values[:, -1:], -torch.inf)
    members = torch.cat([of_support.masked_fill(targets.T == 0, -torch.inf), taken], 1)
    from_support, from_queries = (scale * members).softmax(1).split([len(support), len(queries)], 1)
    return from_support @ support + from_queries @ queries
