"""Views of one pass's attention over [samples; contextualisers]. Targets are one-hot rows."""

import torch
from torch import Tensor


def sorted_by_class(attention: Tensor, targets: Tensor) -> Tensor:
    samples = targets.argmax(1).argsort(stable=True)
    order = torch.cat([samples, torch.arange(len(targets), len(attention), device=samples.device)])
    return attention[order][:, order]


def on_own_and_other_class(attention: Tensor, targets: Tensor) -> Tensor:
    """The mean weight that a sample gives to its own class's contextualiser, and to any one other."""
    on_context = attention[: len(targets), len(targets) :]
    return torch.stack([(on_context * chosen).sum() / chosen.sum() for chosen in (targets, 1 - targets)])


def on_other_samples(attention: Tensor, samples: int) -> Tensor:
    """The mean weight that a sample gives to all the other samples together."""
    among_samples = attention[:samples, :samples]
    return (among_samples.sum() - among_samples.diagonal().sum()) / samples
