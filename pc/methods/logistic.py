"""Logistic regression on unit features (Tian, Wang, Krishnan, Tenenbaum and Isola, 2020).

It minimises C × the summed cross-entropy + ½‖weights‖², with a free bias, as scikit-learn does. Each step is
a ridge regression under Böhning's (1992) bound on the curvature, so no rate needs choosing.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods.metric import MetricLearner
from pc.methods.solvers import ridge_inverse
from pc.models.kernels import Weights

TITLE = "Logistic regression"
VERSION = 1
OPTIONS = {"C": 1.0, "steps": 50}
POSITIVE = ["C"]
SETTINGS = {"train": {"supervised": True}}


class LogisticRegression(MetricLearner):
    independent_queries = True

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Give the (class, feature) layer and its bias."""
        support = F.normalize(support)
        centre = support.mean(0)
        to_layer = ridge_inverse(support - centre, 2 / self.options["C"])
        # From wanted (class, sample) logits to those that a ridge regression with a bias gives.
        smoother = to_layer @ (support - centre).T + 1 / len(support)
        wanted = ahead = torch.zeros_like(targets.T)
        for step in range(self.options["steps"]):
            logits = ahead @ smoother
            wanted, before = logits + 2 * (targets.T - logits.softmax(0)), wanted
            ahead = wanted + step / (step + 3) * (wanted - before)  # Nesterov's momentum
        layer = wanted @ to_layer
        return layer, wanted.mean(1) - layer @ centre

    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        return F.linear(F.normalize(queries), *fitted)
