"""TIM (Boudiaf, Ziko, Rony, Dolz, Piantanida and Ben Ayed, 2020), solved by gradient descent.

The prototypes move to fit the support set, and to make the queries' answers sure one by one and evenly
spread as a whole.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods import heads, losses
from pc.methods.metric import MetricLearner
from pc.methods.solvers import minimise
from pc.models.kernels import Weights

TITLE = "TIM"
VERSION = 1
# The weights of the support set's cross-entropy and of the queries' own entropies: lambda and alpha.
OPTIONS = {"steps": 100, "rate": 0.001, "scale": 15.0, "support": 0.1, "sureness": 0.1}
POSITIVE = ["scale"]
SETTINGS = {"train": {"supervised": True}, "head": {"transductive": True}}


class InformationMaximisation(MetricLearner):
    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        support, targets = fitted
        samples, options = F.normalize(torch.cat([support, queries])), self.options

        def logits(prototypes: Tensor) -> Tensor:
            """(class, sample): minus half the scaled squared distances, but for a constant."""
            return options["scale"] * (prototypes @ samples.T - prototypes.square().sum(1, keepdim=True) / 2)

        def loss(prototypes: Tensor) -> Tensor:
            cross_entropy, of_queries = losses.class_first_terms(logits(prototypes), targets)
            return options["support"] * cross_entropy - self.information(of_queries)

        start = heads.prototypes(samples[: len(support)], targets)
        prototypes = minimise(loss, start, options["steps"], options["rate"], self.kernels)
        return logits(prototypes)[:, len(support) :].T

    def information(self, log_probabilities: Tensor) -> Tensor:
        """Give the weighted mutual information of (class, query) answers."""
        log_shares = log_probabilities.exp().mean(1, keepdim=True).clamp(min=1e-12).log()
        return losses.entropy(log_shares) - self.options["sureness"] * losses.entropy(log_probabilities)
