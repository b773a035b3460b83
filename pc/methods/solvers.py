"""Fitting a linear layer to one task, as pure functions with a fixed number of steps."""

from collections.abc import Callable

import torch
from torch import Tensor

from pc.models.kernels import Kernels

_MOMENTUM, _SMOOTHING, _EPSILON = 0.9, 0.999, 1e-8


def minimise(
    loss: Callable[[Tensor], Tensor], start: Tensor, steps: int, rate: float, kernels: Kernels
) -> Tensor:
    """Take steps of Adam from `start`. No outer gradient flows through them."""
    point, momentum, variance = start, torch.zeros_like(start), torch.zeros_like(start)
    for step in range(1, steps + 1):
        value, pull_back, _ = kernels.vjp(
            lambda inputs: (loss(inputs["point"]), []), {"point": point.detach()}
        )
        gradient = pull_back(torch.ones_like(value), create_graph=False, retain_graph=False)[0]["point"]
        momentum = momentum.lerp(gradient, 1 - _MOMENTUM)
        variance = variance.lerp(gradient.square(), 1 - _SMOOTHING)
        # Both corrections of bias are moved onto scalars.
        correction = (1 - _SMOOTHING**step) ** 0.5
        size = rate * correction / (1 - _MOMENTUM**step)
        point = point.addcdiv(momentum, variance.sqrt().add_(_EPSILON * correction), value=-size)
    return point


def ridge_inverse(features: Tensor, penalty: Tensor | float) -> Tensor:
    """Give X (XᵀX + penalty I)⁻¹ for (sample, feature) X. Ridge regression's layer is Yᵀ times it."""
    samples, size = features.shape
    if samples <= size:  # by Woodbury's identity, the smaller system does
        return inverse(features @ features.T, penalty) @ features
    return features @ inverse(features.T @ features, penalty)


def inverse(gram: Tensor, penalty: Tensor | float) -> Tensor:
    """Invert gram + penalty I. Unlike `inv`, `inv_ex` does not wait for a GPU."""
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    return torch.linalg.inv_ex(gram + penalty * identity).inverse
