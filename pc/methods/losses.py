"""Losses, as means over samples. Targets are one-hot rows."""

import torch
from torch import Tensor


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return -(targets * logits.log_softmax(1)).sum(1).mean()


def attention_loss(attention: Tensor, targets: Tensor) -> Tensor:
    """Give the binary cross-entropy between attention on the contextualisers and the class (appendix C)."""
    on_context = attention[: len(targets), len(targets) :]
    likelihood = torch.where(targets > 0, on_context, 1 - on_context)
    return -likelihood.clamp(min=1e-12).log().sum(1).mean()


def correct(logits: Tensor, targets: Tensor) -> Tensor:
    """Count the samples that (..., sample, class) logits rank right. One that overflowed is wrong."""
    return ((logits.argmax(-1) == targets.argmax(-1)) & logits.isfinite().all(-1)).sum(-1)


def class_first_terms(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Give the support set's cross-entropy, and the queries' log-probabilities.

    The logits are (class, sample), with the support set first. So softmax runs along the many samples, which
    is several times as fast.
    """
    of_support, of_queries = logits.log_softmax(0).tensor_split([len(targets)], 1)
    return -(targets.T * of_support).sum(0).mean(), of_queries


def entropy(log_probabilities: Tensor) -> Tensor:
    """Give the mean entropy of (class, sample) columns."""
    return -(log_probabilities.exp() * log_probabilities).sum(0).mean()
