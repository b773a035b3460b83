"""Does a tuned training step change the state as the plain one does?"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from pc.methods.learner import RATE
from pc.models.kernels import Weights

_TOLERANCE = 0.3  # rounding can swap a pooling's winner, or the sign that Adam's first step follows
_NOISE = 1e-5  # of the whole gradient: a tensor's may be nothing but rounding


def check_step(tuned: Callable[[], None], plain: Callable[[], None], state: Sequence[Weights]) -> None:
    """Raise if they disagree. `state` (the weights, Adam's momentum, then the rest) is left as it was."""
    found, expected = _effect(tuned, state), _effect(plain, state)
    for ours, theirs in zip(found, expected, strict=True):
        compare("step", _joined(ours), _joined(theirs))
    # Momentum changes by the gradient, so here a small tensor cannot hide behind a large one.
    noise = _NOISE * _joined(expected[1]).norm().item()
    for name in expected[1]:
        if not name.startswith(RATE):  # single numbers, which may be near zero by chance
            compare(f"gradient for {name}", found[1][name], expected[1][name], noise)


def compare(what: str, found: Tensor, expected: Tensor, noise: float = 0) -> None:
    slack = 0 if expected.is_floating_point() else 1  # a near tie may change a count of right answers
    error, size = ((found - expected).abs() - slack).clamp(min=0).double().norm(), expected.double().norm()
    if not error <= _TOLERANCE * size + noise:
        raise ArithmeticError(f"Its {what} differs from the loop's by {error / size:.0%}.")


@contextmanager
def undone(state: Sequence[Weights]) -> Iterator[None]:
    saved = _copy(state)
    try:
        yield
    finally:
        for group, values in zip(state, saved, strict=True):
            for name, tensor in group.items():
                tensor.detach().copy_(values[name])


def _effect(step: Callable[[], None], state: Sequence[Weights]) -> list[Weights]:
    """How a step would change the state, if the inner rates were small.

    An untrained inner loop magnifies rounding. The rates' own gradients still test the inner ones.
    """
    with undone(state):
        for name, value in state[0].items():
            if name.startswith(RATE):
                value.detach().mul_(1e-3)
        before = _copy(state)
        step()
        return [
            {name: new[name].detach() - old[name] for name in old}
            for new, old in zip(state, before, strict=True)
        ]


def _copy(state: Sequence[Weights]) -> list[Weights]:
    return [{name: tensor.detach().clone() for name, tensor in group.items()} for group in state]


def _joined(tensors: Weights) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors.values()])
