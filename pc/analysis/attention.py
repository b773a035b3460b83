"""Views of one pass's attention over [samples; contextualisers]. Targets are one-hot rows."""

import torch
from torch import Tensor


def sorted_by_class(attention: Tensor, targets: Tensor) -> Tensor:
    samples = targets.argmax(1).argsort(stable=True)
    order = torch.cat([samples, torch.arange(len(targets), len(attention), device=samples.device)])
    return attention[order][:, order]


def on_own_class(attention: Tensor, targets: Tensor) -> Tensor:
    """The mean weight that a sample gives to its own class's contextualiser."""
    return (attention[: len(targets), len(targets) :] * targets).sum(1).mean()
