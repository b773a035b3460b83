"""Matching Networks (Vinyals, Blundell, Lillicrap, Kavukcuoglu and Wierstra, 2016).

Each support image votes for its class, by the softmax of its cosine with the query. We add a learned scale,
since cosines alone leave the votes nearly even. With `reads`, LSTMs give the paper's full context embeddings.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pc.methods.metric import MetricLearner
from pc.models.initial import xavier
from pc.models.kernels import Weights

TITLE = "Matching Networks"
VERSION = 1
OPTIONS = {"scale": 10.0, "reads": 0}  # how often a query's LSTM reads the support set
POSITIVE = ["scale"]


class MatchingNetwork(MetricLearner):
    independent_queries = True

    def head_weights(self, generator: torch.Generator) -> Weights:
        weights = {"head.log_scale": torch.tensor(self.options["scale"]).log()}
        size = self.feature_size
        for lstm in ("onward", "backward", "query") if self.options["reads"] else ():
            for part in ("input", "hidden", "read") if lstm == "query" else ("input", "hidden"):
                weights[f"head.{lstm}.{part}"] = xavier((size, 4 * size), generator)
            weights[f"head.{lstm}.bias"] = torch.zeros(4 * size)
        return weights

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        if self.options["reads"]:
            backward = _along(weights, "backward", support.flip(0)).flip(0)
            support = support + _along(weights, "onward", support) + backward
        return support, targets

    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        support, targets = fitted
        if self.options["reads"]:
            queries = self._in_context(weights, queries, support)
        cosines = F.normalize(queries) @ F.normalize(support).T
        votes = (weights["head.log_scale"].exp() * cosines).softmax(1) @ targets
        return votes.clamp(min=1e-30).log()

    def _in_context(self, weights: Weights, queries: Tensor, support: Tensor) -> Tensor:
        """Equations 3 to 6 of the appendix. The products that no read changes are made once."""
        from_queries = queries @ weights["head.query.input"] + weights["head.query.bias"]
        from_support = support @ weights["head.query.read"]
        hidden, cell = queries, torch.zeros_like(queries)
        for _ in range(self.options["reads"]):
            read = (hidden @ support.T).softmax(1) @ from_support
            hidden, cell = _lstm_step(from_queries + read + hidden @ weights["head.query.hidden"], cell)
            hidden = hidden + queries
        return hidden


def _along(weights: Weights, lstm: str, rows: Tensor) -> Tensor:
    """Run an LSTM along (sample, feature) rows, and give its output at each."""
    hidden = cell = torch.zeros_like(rows[0])
    outputs = []
    for gates in rows @ weights[f"head.{lstm}.input"] + weights[f"head.{lstm}.bias"]:
        hidden, cell = _lstm_step(gates + hidden @ weights[f"head.{lstm}.hidden"], cell)
        outputs.append(hidden)
    return torch.stack(outputs)


def _lstm_step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    admit, keep, candidate, emit = gates.chunk(4, -1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell
