"""A user's method: a module from (support features, targets, query features) to logits."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from pc.config import own_code
from pc.config.settings import Settings
from pc.methods.metric import MetricLearner
from pc.models.kernels import Weights
from pc.models.modules import Functional
from pc.util.errors import UserError, first_line

_DETACHED = "Look for detach(), .data, torch.no_grad(), torch.tensor() or NumPy on the way from its inputs."


class OwnModule(MetricLearner):
    def head_weights(self, generator: torch.Generator) -> Weights:
        return self._module.initial_weights(self.settings.seed)

    def trainable(self, weights: Weights) -> list[str]:
        buffers = set(self._module.names) - set(self._module.parameters)
        return [name for name in super().trainable(weights) if name not in buffers]

    def classify(self, weights: Weights, fitted: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        module = self._module
        code = str(self.settings.head.code)
        support, targets = fitted
        module.module.train(torch.is_grad_enabled())
        with own_code.blamed_on(code):
            answer = module(weights, support, targets, queries)
        logits = _checked(code, answer, (len(queries), targets.shape[1]), queries.device)

        inputs = (support, queries, *module.own(weights).values())
        if torch.is_grad_enabled() and not logits.requires_grad and any(x.requires_grad for x in inputs):
            raise UserError(
                f"{code} gave logits that have no gradient, so nothing can be trained. {_DETACHED}"
            )
        return logits

    def extra_loss(
        self, weights: Weights, support: Tensor, targets: Tensor, queries: Tensor, query_targets: Tensor
    ) -> Tensor | float:
        code = str(self.settings.head.code)
        if not inspect.ismethod(getattr(self._module.module, "extra_loss", None)):
            return 0.0
        with own_code.blamed_on(code):
            loss = self._module.call("extra_loss", weights, support, targets, queries, query_targets)
        if not isinstance(loss, Tensor) or loss.ndim:
            raise UserError(f"{code}: extra_loss must return a tensor of one number, with no axes.")
        return loss

    @property
    def _module(self) -> Functional:
        return _built(self.settings, self.channels)


@cache
def _built(settings: Settings, features: int) -> Functional:
    code = str(settings.head.code)

    def build() -> object:
        with own_code.blamed_on(code):
            return own_code.load(code)(features, **settings.head.options)

    return Functional(build, "method.")


@contextmanager
def differentiating(settings: Settings) -> Iterator[None]:
    """Name the user's code if the backward pass fails. No frame of that traceback is in their file."""
    try:
        yield
    except RuntimeError as error:
        if not settings.codes or isinstance(error, torch.OutOfMemoryError):
            raise
        cause = first_line(error)
        if "does not require grad" in cause:
            cause = f"its output has no gradient. {_DETACHED}"
        raise UserError(f"Cannot train through {' and '.join(settings.codes)}: {cause}") from error


def _checked(code: str, logits: object, shape: tuple[int, int], device: torch.device) -> Tensor:
    if not isinstance(logits, Tensor):
        raise UserError(f"{code} must return a tensor of logits, not {type(logits).__name__}.")
    if not logits.is_floating_point():
        raise UserError(f"{code} must return logits as floats, not {logits.dtype}.")
    if logits.shape != shape:
        raise UserError(
            f"{code} gave logits of the shape {tuple(logits.shape)}, not (query, class): {shape}."
        )
    if logits.device != device:
        raise UserError(f"{code} gave logits on {logits.device}, but the features are on {device}.")
    return logits
