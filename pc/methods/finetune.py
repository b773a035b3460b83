"""Baseline++ (Chen, Liu, Kira, Wang and Huang, 2019): a cosine classifier, trained on frozen features.

We start it at the class means and use Adam, where the paper starts at random and uses SGD. The paper also
pretrains with a cosine classifier, and we share the linear one of the other methods.
"""

from torch import Tensor
from torch.nn import functional as F

from pc.methods import heads, losses
from pc.methods.metric import MetricLearner
from pc.methods.solvers import minimise
from pc.models.kernels import Weights

TITLE = "Baseline++"
VERSION = 1
OPTIONS = {"steps": 100, "rate": 0.0001, "scale": 10.0}
POSITIVE = ["scale"]
SETTINGS = {"train": {"supervised": True}}


class CosineClassifier(MetricLearner):
    independent_queries = True

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> Tensor:
        """Give a (class, feature) unit vector for each class."""
        support, options = F.normalize(support), self.options

        def loss(rows: Tensor) -> Tensor:
            cosines = rows @ support.T / rows.norm(dim=1, keepdim=True).clamp(min=1e-12)
            return losses.class_first_terms(options["scale"] * cosines, targets)[0]

        start = heads.prototypes(support, targets)
        return F.normalize(minimise(loss, start, options["steps"], options["rate"], self.kernels))

    def classify(self, weights: Weights, rows: Tensor, queries: Tensor) -> Tensor:
        return self.options["scale"] * F.normalize(queries) @ rows.T
