"""How weights start: uniform, at the scale of Glorot and Bengio (2010)."""

import math

import torch
from torch import Tensor


def xavier_bound(inputs: int, outputs: int) -> float:
    return math.sqrt(6 / (inputs + outputs))


def xavier(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Weights of the shape (..., in, out), where the leading axes are a filter's taps."""
    *taps, inputs, outputs = shape
    bound = xavier_bound(inputs * math.prod(taps), outputs * math.prod(taps))
    return torch.empty(shape).uniform_(-bound, bound, generator=generator)
