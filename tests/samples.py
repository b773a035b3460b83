"""Small settings, weights and tasks to test with."""

from functools import cache
from pathlib import Path

import torch

from pc.config.layers import parse_assignments
from pc.config.params import load_params
from pc.data.noise import random_store
from pc.data.tasks import Loader, Task
from pc.evaluation.scoring import evaluate
from pc.execution.devices import make_executor
from pc.execution.loop import Loop
from pc.methods.assembly import feature_size, initial_weights, make_learner, split_episodes
from pc.runs.scores import EvaluationSpec
from pc.training.outer_loop import Trainer

ROOT = Path(__file__).parent.parent
PARAMS = load_params(ROOT / "params.yaml")
METHODS = [name for name in PARAMS.methods if name != "hausdorff"]  # which has no backbone to learn
# Those that differ in how they train. The rest share `pretrain`.
TRAINED = [name for name in METHODS if name == "pretrain" or not PARAMS.settings(None, name).train.supervised]
INDUCTIVE = [name for name in METHODS if not PARAMS.settings(None, name).head.transductive]
SHAPE = (16, 18, 2)
CPU = torch.device("cpu")
RESNET = "backbone={name: resnet, stages: 2}"
SMALL = [
    "task={ways: 3, shots: 2, queries: 2}",
    "backbone.filters=6",
    "attention={key_size: 4, warmup: 3}",
    "train={iterations: 6, tasks: 2, images: 12, val_every: 2, val_episodes: 3}",
]


def small(method, *assignments, seed=0):
    iterative = PARAMS.methods[method].get("head", {}).get("options", {}).get("rate", 1) < 0.01
    quick = {"head": {"options": {"steps": 3}}} if iterative else {}
    return PARAMS.settings("glyphs", method, quick, parse_assignments([*SMALL, *assignments]), seed=seed)


@cache
def noise_store():
    return random_store(SHAPE, classes=5, count=6)


@cache
def square_store():
    """Grey and square, as turning and centring need."""
    return random_store((16, 16, 1), classes=6, count=6)


def loaded(settings, split="train", number=0, store=None):
    store = store or noise_store()
    rows, *others = split_episodes(settings, store, split).draw(number)
    return Loader(store.manifest.data, settings, CPU).task(
        *map(torch.from_numpy, (store.images[rows], *others))
    )


def cpu_kernels(settings):
    """Those that a run with these settings gets."""
    return Loop(settings, noise_store(), CPU).kernels


def shaken_weights(settings, shape=SHAPE):
    """In float64, and with no two rates or batch-norm sets alike, so that a mix-up shows."""
    generator = torch.Generator().manual_seed(1)
    weights = {}
    for name, value in initial_weights(settings, shape).items():
        noise = torch.randn(value.shape, generator=generator, dtype=torch.float64)
        weights[name] = (value + noise * (0.02 if name.startswith("rate") else 0.1)).requires_grad_()
    return weights


def random_task(settings, shape=SHAPE, seed=0):
    generator = torch.Generator().manual_seed(seed)
    ways, shots, queries = settings.task.ways, settings.task.shots, settings.task.queries
    images = torch.randn(
        ways * (shots + queries), shape[2], *shape[:2], generator=generator, dtype=torch.float64
    )
    classes = torch.eye(ways, dtype=torch.float64)
    noise = torch.rand(ways, feature_size(settings, shape), generator=generator).double()
    support, query = images.split([ways * shots, ways * queries])
    return Task(
        support, classes.repeat_interleave(shots, 0), query, classes.repeat(queries, 1), noise * 2 - 1
    )


def logits_of(learner, weights, task, inductive=False, steps=None):
    support, queries = learner.backbone.prepare(weights, task.support, task.queries)
    *_, state = learner.adapt(weights, support, task, learner.settings.steps if steps is None else steps)
    return learner.answer(learner.inductive(state, support) if inductive else state, queries).logits


def assert_same(found, expected):
    """To float64's precision, less what sums of thousands of terms lose."""
    torch.testing.assert_close(found, expected, rtol=1e-7, atol=1e-9)


def normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def plain_task(settings, split, number):
    """(support, labels, queries, query labels), straight from the pixels."""
    episode = split_episodes(settings, noise_store(), split).draw(number)
    images = (torch.from_numpy(noise_store().images[episode.rows]).movedim(3, 1) / 255 - 0.5) / 0.3
    labels, size = torch.from_numpy(episode.labels), settings.task.ways * settings.task.shots
    return images[:size], labels[:size], images[size:], labels[size:]


def trainer_for(settings, store=None, start=None):
    store = store or noise_store()
    return Trainer(settings, store, make_executor(settings, store, CPU), start)


def evaluated(settings, members, store=None, **spec):
    store = store or noise_store()
    spec = EvaluationSpec(**{"episodes": 8, "steps": (settings.steps,)} | spec)
    return evaluate(settings, members, store, spec, make_executor(settings, store, CPU))


# Two samples, of classes 1 and 0, then two contextualisers.
ATTENTION_BY_HAND = torch.tensor(
    [[0.1, 0.1, 0.2, 0.6], [0.2, 0.2, 0.5, 0.1], [0.4, 0.3, 0.2, 0.1], [0, 1, 0, 0]]
)
ATTENTION_TARGETS = torch.tensor([[0.0, 1.0], [1.0, 0.0]])


def learner_weights_and_task(method, *assignments):
    settings = small(method, "inner.steps=2", *assignments)
    learner = make_learner(
        settings, SHAPE, cpu_kernels(settings), bool(settings.attention and settings.attention.loss)
    )
    return learner, shaken_weights(settings), random_task(settings)
