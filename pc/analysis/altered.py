"""Episodes with one thing changed, to see what a score rests on."""

import numpy as np

from pc.data.episodes import Episode
from pc.settings import TaskSettings


def with_shuffled_labels(episode: Episode, task: TaskSettings, number: int) -> Episode:
    """The support labels say nothing of the images, so any accuracy above chance is a leak."""
    support, labels = task.ways * task.shots, episode.labels.copy()
    labels[:support] = labels[np.random.default_rng(number).random(support).argsort()]
    return episode._replace(labels=labels)


def unbalanced(plentiful: Episode, task: TaskSettings, number: int) -> Episode:
    """Keep as many queries as the task has, with class shares from Dirichlet(2) (Veilleux et al., 2021)."""
    support, uniform = task.ways * task.shots, np.random.default_rng(number).random
    shares = -np.log1p(-uniform((2, task.ways))).sum(0)
    # Each image waits an exponential time, and the first to arrive are a weighted sample.
    waits = -np.log1p(-uniform(len(plentiful.rows) - support)) / shares[plentiful.labels[support:]]
    kept = np.concatenate([np.arange(support), support + waits.argsort()[: task.ways * task.queries]])
    by_image = ("rows", "labels", "turns", "distortions")
    return plentiful._replace(**{name: getattr(plentiful, name)[kept] for name in by_image})
