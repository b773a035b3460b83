"""What a model could gain from knowing that every class has as many queries."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def balanced_labels(logits: np.ndarray) -> np.ndarray:
    """The likeliest labels for (query, class) logits that use each class equally often."""
    each = len(logits) // logits.shape[1]
    # A query's normaliser adds the same to every assignment, so logits serve as log-probabilities.
    _, places = linear_sum_assignment(
        np.nan_to_num(logits, posinf=0, neginf=0).repeat(each, 1), maximize=True
    )
    return places // each
