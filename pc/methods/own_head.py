"""A user's method: a module from (support features, targets, query features) to logits."""

from functools import cache

import torch
from torch import Tensor

from pc import own_code
from pc.errors import UserError
from pc.models.kernels import Weights
from pc.models.modules import Functional
from pc.settings import Settings


@cache
def own_head(settings: Settings, features: int) -> Functional:
    code = str(settings.head.code)

    def build() -> object:
        with own_code.blamed_on(code):
            return own_code.load(code)(features, **settings.head.options)

    return Functional(build, "method.")


def own_logits(
    settings: Settings, weights: Weights, support: Tensor, targets: Tensor, queries: Tensor, alone: bool
) -> Tensor:
    """With `alone` the module sees one query at a time, so whatever it does is inductive."""
    head, code = own_head(settings, support.shape[1]), str(settings.head.code)
    head.module.train(torch.is_grad_enabled())
    parts = queries.split(1) if alone else [queries]
    with own_code.blamed_on(code):
        logits = torch.cat([head(weights, support, targets, part) for part in parts])
    if logits.shape != (wanted := (len(queries), targets.shape[1])):
        raise UserError(
            f"{code} gave logits of the shape {tuple(logits.shape)}, not (query, class): {wanted}."
        )
    return logits
