"""What a run will cost on this machine, from a short timing of the learner itself."""

import math
import time
from functools import cache

import torch

from pc.config.settings import AugmentSettings, HeadSettings, Settings
from pc.data.noise import random_store
from pc.data.source import Source
from pc.execution.devices import make_executor
from pc.features.embedder import Embedder
from pc.methods.assembly import initial_weights
from pc.models.network import Shape
from pc.runs.scores import EvaluationSpec
from pc.training.outer_loop import Trainer

_FORWARD_SHARE = 0.4  # of a forward and backward pass
_START_SECONDS = 3
_AUDIT_PASSES = 3.5
_NEAREST_PROTOTYPE = HeadSettings(start="prototypes", xavier=False, gradient=True, pca_threshold=0)


def run_seconds(
    settings: Settings, spec: EvaluationSpec, trained: bool, source: Source, device: torch.device
) -> float:
    """Estimate training, unless it is done, and testing, by counting images' passes through the backbone."""
    train, shape = settings.train, source.shape
    support, queries = (settings.task.ways * count for count in (settings.task.shots, settings.task.queries))
    inner = support * max(settings.steps, _FORWARD_SHARE)

    answered = 1 + settings.inner.anneal * max(settings.steps - 1, 0) if settings.inner else 1
    order = 3 if settings.second_order else 1
    tasks = train.tasks * settings.training_task.ways / settings.task.ways
    training = train.iterations * tasks * (support * max(settings.steps, 1) * order + queries * answered)
    if train.supervised:
        training = train.iterations * train.tasks * train.images
    validations = max(1, math.ceil(train.iterations / train.val_every))
    validation = validations * train.val_episodes * (inner + queries * _FORWARD_SHARE)
    answers = len(spec.steps) * (support + 2 * queries) * _FORWARD_SHARE
    splits = 2 if spec.measures("final") else 1
    scorings = splits + 1 if spec.measures("random_head") else splits
    scoring = scorings * (support * max(spec.steps) + answers)
    auditing = _AUDIT_PASSES * (inner + queries * _FORWARD_SHARE) if spec.measures("audit") else 0
    testing = spec.episodes * train.ensemble * settings.backbone.views * (scoring + auditing)
    if settings.embeds_once:
        split = source.dataset.images / 3 * _FORWARD_SHARE or math.inf
        once = spec.episodes * (support + queries) * _FORWARD_SHARE
        if train.ensemble == 1 or settings.backbone.tune == "none":  # or else its members' features differ
            testing = min(once, split) * settings.backbone.views * splits
        validation = min(validation, validations * split)
        if settings.backbone.tune == "none":
            training *= _FORWARD_SHARE
    passes = testing + (0 if trained else training + validation)
    timing = _seconds_per_image if settings.backbone.built_in else _module_seconds_per_image
    return _START_SECONDS + passes * timing(_stand_in(settings), shape, device)


def model_bytes(settings: Settings, shape: Shape) -> int:
    # A module is kept once it is built, so it must be a real one.
    with torch.device("cpu" if settings.uses_modules else "meta"):
        weights = initial_weights(settings, shape)
    return settings.train.ensemble * sum(w.nbytes for w in weights.values())


def _stand_in(settings: Settings) -> Settings:
    """The simplest learner with the run's backbone and batch, so that a study needs few timings."""
    return settings.model_copy(
        update={
            "method": "",
            "seed": 0,
            "task": settings.task.model_copy(update={"shots": 1}),
            "head": _NEAREST_PROTOTYPE,
            "augment": AugmentSettings(),
            "backbone": settings.backbone.model_copy(update={"tune": "all"}),
            "train": settings.train.model_copy(
                update={
                    "iterations": 100,
                    "start_from": None,
                    "ways": None,
                    "hard_tasks": 0,
                    "supervised": False,
                }
            ),
            "attention": None,
            "inner": None,
        }
    )


@cache
def _seconds_per_image(settings: Settings, shape: Shape, device: torch.device) -> float:
    store = random_store(shape, settings.task.ways, settings.task.shots + settings.task.queries)
    executor = make_executor(settings, store, device, compiled=False)  # compiling would take minutes
    trainer = Trainer(settings, store, executor)
    seconds = []
    for _ in range(3 if device.type == "cpu" else 10):  # a GPU's first batches are its self-check
        began = time.perf_counter()
        trainer.step()
        trainer.progress.totals.cpu()  # waits for a GPU
        seconds.append(time.perf_counter() - began)
    return min(seconds) / (settings.train.tasks * len(store.images) / 3)


@cache
def _module_seconds_per_image(settings: Settings, shape: Shape, device: torch.device) -> float:
    """From forward passes, since a batch of training could take minutes. The weights do not matter."""
    store = random_store(shape, 1, 1)
    seconds = []
    weights = {name: value.to(device) for name, value in initial_weights(settings, shape).items()}
    embed = Embedder(settings, store.manifest.data, weights, device)
    for _ in range(2):
        began = time.perf_counter()
        embed([store.images[0]])
        seconds.append(time.perf_counter() - began)
    return min(seconds) / embed.batch / _FORWARD_SHARE
