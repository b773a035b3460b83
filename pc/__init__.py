"""Few-shot image classification with prototypes, attention and meta-learning. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pc.api import episodes, evaluate, load, train
    from pc.errors import UserError
    from pc.prediction.classifier import Classifier, Estimate, Prediction
    from pc.prediction.model import Model

__all__ = [
    "Classifier",
    "Estimate",
    "Model",
    "Prediction",
    "UserError",
    "episodes",
    "evaluate",
    "load",
    "train",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that `pc --help` and a dry run load no torch."""
    for module in ("errors", "api", "prediction.classifier", "prediction.model") if name in __all__ else ():
        if name in (names := vars(import_module(f"pc.{module}"))):
            return names[name]
    raise AttributeError(f"module 'pc' has no attribute '{name}'")
