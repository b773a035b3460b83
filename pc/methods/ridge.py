"""R2-D2 (Bertinetto, Henriques, Torr and Vedaldi, 2019): ridge regression, trained through its closed form.

The penalty and the logits' scale are learned. The paper's learned shift is left out, as softmax ignores it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods.metric import MetricLearner
from pc.methods.solvers import ridge_inverse
from pc.models.kernels import Weights

TITLE = "Ridge regression (R2-D2)"
VERSION = 1
OPTIONS = {"penalty": 50.0, "scale": 10.0}  # where they start
POSITIVE = ["penalty", "scale"]


class RidgeRegression(MetricLearner):
    independent_queries = True

    def head_weights(self, generator: torch.Generator) -> Weights:
        return {f"head.log_{name}": torch.tensor(self.options[name]).log() for name in ("penalty", "scale")}

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> Tensor:
        """Give the (class, feature + 1) layer, whose last column is its bias: equation 5."""
        with_ones = F.pad(support, (0, 1), value=1)
        return targets.T @ ridge_inverse(with_ones, weights["head.log_penalty"].exp())

    def classify(self, weights: Weights, layer: Tensor, queries: Tensor) -> Tensor:
        return weights["head.log_scale"].exp() * F.linear(queries, layer[:, :-1], layer[:, -1])
