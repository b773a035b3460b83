"""SimpleShot (Wang, Chao, Weinberger and van der Maaten, 2019), in its CL2N form.

Features are centred on the training classes' mean and scaled to unit length. The nearest class mean wins.
"""

from torch import Tensor

from pc.methods import heads
from pc.methods.distances import euclidean_logits
from pc.methods.metric import MetricLearner
from pc.methods.normalising import centre_of, centred_unit
from pc.models.kernels import Weights

TITLE = "SimpleShot"
VERSION = 1
OPTIONS = {"scale": 10.0}  # of the logits; it changes no label
POSITIVE = ["scale"]
SETTINGS = {"train": {"supervised": True}}


class SimpleShot(MetricLearner):
    independent_queries = True

    def fit(self, weights: Weights, support: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Give the centre, and the (class, feature) prototypes."""
        centre = centre_of(weights, support)
        return centre, heads.prototypes(centred_unit(support, centre), targets)

    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        centre, prototypes = fitted
        return self.options["scale"] * euclidean_logits(centred_unit(queries, centre), prototypes)
