"""ANIL (Raghu, Raghu, Bengio and Vinyals, 2020): MAML whose inner loop adapts only the head.

The head's gradient has a closed form, so the outer gradient is exact at the cost of a first-order one.
As in our MAML++, each step's rate is learned.
"""

from collections.abc import Iterator

from torch.nn import functional as F

from pc.data.tasks import Task
from pc.methods import heads
from pc.methods.gradient import RATE, GradientLearner
from pc.methods.learner import State
from pc.models.backbones import Prepared
from pc.models.kernels import Weights

TITLE = "ANIL"
VERSION = 1
SETTINGS = {"head": {"start": "learned"}, "attention": None, "inner": {"steps": 5, "anneal": 0}}


class AlmostNoInnerLoop(GradientLearner):
    def adapted_below_head(self, weights: Weights) -> list[str]:
        return []

    def adapt(self, weights: Weights, support: Prepared, task: Task, steps: int) -> Iterator[State]:
        features, _ = self.features(weights, 0, support)
        state = self._start(weights, features, task)
        yield state
        for step in range(steps):
            weights = state.weights
            logits = F.linear(features, weights[heads.WEIGHT], weights[heads.BIAS])
            errors = (logits.softmax(1) - task.support_targets) / len(features)
            gradients = {heads.WEIGHT: errors.T @ features, heads.BIAS: errors.sum(0)}
            trained_step = min(step, len(weights[RATE + heads.WEIGHT]) - 1)
            adapted = {
                name: weights[name] - weights[RATE + name][trained_step] * gradient
                for name, gradient in gradients.items()
            }
            state = state._replace(weights=weights | adapted)
            yield state
