"""PT-MAP (Hu, Gripon and Pateux, 2021).

A power makes the features more Gaussian. Then optimal transport shares the queries equally among the classes,
and the class centres move towards their shares. The power keeps a feature's sign, so it suits any backbone.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods.metric import MetricLearner
from pc.methods.normalising import centred_unit
from pc.models.kernels import Weights

TITLE = "PT-MAP"
VERSION = 1
OPTIONS = {"power": 0.5, "sharpness": 10.0, "rate": 0.2, "steps": 20}  # beta, lambda and alpha
POSITIVE = ["power", "sharpness"]
SETTINGS = {"train": {"supervised": True}, "head": {"transductive": True}}

_SINKHORN_ROUNDS = 20  # at each step, going on from the last step's


class PowerTransformMap(MetricLearner):
    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        support, targets = fitted
        samples = torch.cat([self._transformed(support), self._transformed(queries)])
        products = samples @ samples.T
        # A centre is a mixture of the samples, so a step need not touch the features.
        known = targets.T
        mixtures = F.pad(known / known.sum(1, keepdim=True), (0, len(queries)))  # (class, sample)
        logits, prices = self._transport(mixtures, products, len(support), torch.zeros_like(known[:, :1]))
        for _ in range(self.options["steps"]):
            shares = torch.cat([known, logits.softmax(0)], 1)
            mixtures = mixtures.lerp(shares / shares.sum(1, keepdim=True), self.options["rate"])
            logits, prices = self._transport(mixtures, products, len(support), prices)
        return logits.T

    def _transformed(self, features: Tensor) -> Tensor:
        powers = F.normalize(features.abs().clamp(min=1e-12).pow(self.options["power"]) * features.sign())
        return centred_unit(powers, powers.mean(0))

    def _transport(
        self, mixtures: Tensor, products: Tensor, first: int, prices: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Give (class, query) logits whose softmax fills each class alike, and the prices that make it so."""
        with_samples = mixtures @ products
        lengths = (with_samples * mixtures).sum(1, keepdim=True)
        logits = self.options["sharpness"] * (2 * with_samples[:, first:] - lengths)
        plan = (logits - prices).softmax(0)
        for _ in range(_SINKHORN_ROUNDS):
            excess = (len(plan) * plan.mean(1, keepdim=True)).clamp(min=1e-30)
            plan, prices = plan / excess, prices + excess.log()
            plan = plan / plan.sum(0)
        return logits - prices, prices
