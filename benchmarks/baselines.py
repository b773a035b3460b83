"""1,000 tasks on cached features, beside easyfsl: python -m benchmarks.baselines [--only PATTERN] [--tasks N]

Each side draws its own tasks, gathers their features, solves them and counts the right answers, as its
documentation says. Each gets its best number of threads. Their answers are then compared on the same tasks.
"""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from unittest.mock import patch

import numpy as np
import torch
from easyfsl.datasets import FeaturesDataset
from easyfsl.samplers import TaskSampler
from easyfsl.utils import evaluate
from tabulate import tabulate
from torch.utils.data import DataLoader, Sampler

from benchmarks.easyfsl_methods import PEERS
from pc.config.layers import parse_assignments
from pc.config.params import load_params
from pc.data.noise import random_store
from pc.evaluation.accuracy import Accuracy
from pc.evaluation.answers import answer_all
from pc.evaluation.contract import take
from pc.evaluation.model_test import ModelTest
from pc.execution.devices import make_executor
from pc.methods.assembly import make_learner
from pc.methods.learner import BASE_MEAN
from pc.runs.scores import EvaluationSpec
from pc.training.provenance import hardware

CPU = torch.device("cpu")
CLASSES, IMAGES = 20, 600  # as in mini-ImageNet's test split
COMPARED_TASKS = 100
# The options that make ours easyfsl's, or that are its defaults.
ROWS = [
    ("protonet", "{}"),
    ("simpleshot", "{}"),
    ("matching", "{}"),
    ("relation", "{}"),
    ("feat", "{}"),
    ("finetune", "{steps: 200}"),
    ("bd_cspn", "{surest: 75, scale: 1}"),
    ("laplacian_shot", "{}"),
    ("tim", "{steps: 50, rate: 0.0001}"),
    ("pt_map", "{steps: 10}"),
    ("transductive_finetune", "{}"),
]


class Cached:
    """Features in overlapping clusters, by row."""

    def __init__(self, rows: int, size: int) -> None:
        random = np.random.default_rng(0)
        centres = 0.2 * random.standard_normal((rows // IMAGES, size), np.float32)
        noise = random.standard_normal((rows, size), np.float32)
        self.values = (centres.repeat(IMAGES, 0) + noise + 1).clip(0)[:, None]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.values[rows]

    def prefetch(self, rows: np.ndarray) -> None:
        """They are all there."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="rows whose method matches this pattern")
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 5])
    arguments = parser.parse_args()
    print(f"{hardware(CPU)}, torch {torch.__version__}, {arguments.tasks:,} tasks\n")
    rows = []
    for method, options in ROWS:
        for shots in arguments.shots if re.search(arguments.only, method) else ():
            rows.append(compare(method, options, shots, arguments.tasks))
            print(*rows[-1], file=sys.stderr)
    headers = ("method", "shots", "easyfsl s", "pc s", "speed-up", "same answers %")
    print(tabulate(rows, headers, "github", floatfmt=("", "", ".2f", ".2f", ".0f", ".2f")))


def compare(method: str, options: str, shots: int, tasks: int) -> list[object]:
    # Conv4 only gives the features their form: 640 numbers or, for maps, 64 channels of 5 by 5.
    filters, side = (64, 80) if method == "relation" else (40, 64)
    assignments = [f"head.options={options}", f"task.shots={shots}", "train.supervised=true"]
    assignments.append(f"backbone={{filters: {filters}, size: {side}}}")
    settings = load_params().settings("mini_imagenet", method, parse_assignments(assignments))
    store = random_store((16, 16, 1), CLASSES, IMAGES)
    learner = make_learner(settings, store.manifest.data.shape)
    cached = Cached(len(store.images), learner.feature_size)
    weights = learner.initial_weights() | {BASE_MEAN: torch.from_numpy(cached.values.mean(0)[0])}
    executor = make_executor(settings, store, CPU).reading(cached)

    def our_test(count: int) -> ModelTest:
        return ModelTest(settings, [weights], store, EvaluationSpec(episodes=count, steps=(0,)), executor)

    def ours(count: int) -> None:
        test = our_test(count)
        with redirect_stderr(StringIO()):
            take(test, [Accuracy(test)])

    features = torch.from_numpy(cached.values[:, 0])
    if settings.head.maps:
        features = features.unflatten(1, (5, 5, filters)).movedim(3, 1).contiguous()
    peer = PEERS[method](learner.options, weights)
    dataset = FeaturesDataset(
        [row // IMAGES for row in range(CLASSES * IMAGES)], features[: CLASSES * IMAGES], []
    )
    # easyfsl passes torch's Sampler an argument that it no longer takes.
    with patch.object(Sampler, "__init__", lambda self, data_source: None):
        sampler = TaskSampler(dataset, n_way=5, n_shot=shots, n_query=15, n_tasks=tasks)

    def theirs(count: int) -> None:
        sampler.n_tasks = count
        loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)
        evaluate(peer, loader, "cpu", use_tqdm=False)

    our_seconds = min(best_seconds(ours, tasks, trial=min(tasks, 200)) for _ in range(2))
    their_seconds = best_seconds(theirs, tasks, trial=10)
    agreement = same_answers(our_test(COMPARED_TASKS), peer, features)
    return [method, shots, their_seconds, our_seconds, their_seconds / our_seconds, agreement]


def best_seconds(solve: Callable[[int], None], tasks: int, trial: int) -> float:
    def timed(threads: int, count: int) -> float:
        torch.set_num_threads(threads)
        began = time.perf_counter()
        solve(count)
        return time.perf_counter() - began

    cores = len(os.sched_getaffinity(0))
    choices = sorted({2**power for power in range(cores.bit_length())} | {cores})
    best = min(choices, key=lambda threads: min(timed(threads, trial) for _ in range(2)))
    return timed(best, tasks)


@torch.no_grad()
def same_answers(test: ModelTest, peer: torch.nn.Module, features: torch.Tensor) -> float:
    def labels(learner, task):
        answers = answer_all(learner, test.members, task, [test.as_trained])
        return {"labels": answers[test.as_trained].logits.argmax(1)}

    with redirect_stderr(StringIO()):
        ours = test.run(labels)["labels"]
    theirs, size = [], 5 * test.settings.task.shots
    for episode in map(test.episodes().draw, test.numbers):
        peer.process_support_set(features[episode.rows[:size]], torch.from_numpy(episode.labels[:size]))
        theirs.append(peer(features[episode.rows[size:]]).argmax(1))
    return 100 * (ours == torch.stack(theirs)).double().mean().item()


if __name__ == "__main__":
    main()
