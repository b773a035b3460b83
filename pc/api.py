"""What the commands do, as functions. They read params.yaml and keep data in the current folder."""

# So that a bad argument is refused before torch loads.
__lazy_modules__ = [
    "pc.data.tasks",
    "pc.evaluation.run",
    "pc.execution",
    "pc.methods.assembly",
    "pc.prediction.model",
    "pc.training.run",
    "torch",
]

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from pc.config.layers import Layer, merge, nested
from pc.config.own_code import files_of
from pc.config.params import Device, Params, load_params
from pc.config.settings import Settings
from pc.config.transfer import tested_as, with_method
from pc.data.checksums import file_checksum
from pc.data.collection import SPLITS, Split
from pc.data.opening import data_for_testing, settings_and_store
from pc.data.tasks import Loader, Task
from pc.evaluation.run import evaluate_run, load_members
from pc.execution import devices
from pc.methods.assembly import split_episodes
from pc.prediction.model import Model
from pc.runs.identity import has_own_code, is_current
from pc.runs.metadata import MODEL_FILE, RUN_FILE, START_FILE, RunRecord
from pc.runs.metrics import MetricsRow, metrics_rows
from pc.runs.scores import EvaluationSpec
from pc.study.labels import label, transfer_label
from pc.training.run import train_run
from pc.util.errors import UserError, choose, unknown, validating
from pc.util.paths import PACKAGE
from pc.util.progress import console

Location = str | PathLike[str]
SHIPPED_MODELS = PACKAGE / "prediction/trained"


def load(
    model: Location, *, method: str | None = None, views: int | None = None, device: Device | None = None
) -> Model:
    """Load a run folder's model, the shipped `drawings`, or a pretrained backbone such as `dinov2-small`.

    `method` is one that needs no training, such as `simpleshot`, to answer in place of the model's own.
    `views` is how many of a task's symmetries answer together. By default it is the run's own.
    """
    params = load_params(device=device)
    folder = Path(model)
    pretrained = [name for name, layer in params.backbones.items() if layer.get("timm")]
    shipped = {file.parent.name: file.parent for file in SHIPPED_MODELS.glob(f"*/{RUN_FILE}")}
    names = [*shipped, *pretrained]
    by_name = str(model) in names and not ((folder / RUN_FILE).exists() or (folder / START_FILE).exists())
    if not (by_name or folder.exists()):
        raise UserError(f"There is no run folder {model}. {unknown('model', str(model), names)}")

    if not by_name or str(model) in shipped:
        folder = shipped[str(model)] if by_name else folder
        record = _trusted(folder, params)
        with validating():
            settings = record.settings if views is None else record.settings.with_views(views)
        settings = _with_method(params, settings, method)
        device_used = devices.choose_device(params.device)
        return Model(settings, record.data, load_members(folder, device_used, settings), device_used)
    settings = params.settings(
        None,
        "protonet",
        {"backbone": {"name": str(model)}},
        params.variants["frozen"],
        _stated({"backbone.views": views}),
    )
    return Model.pretrained(_with_method(params, settings, method), devices.choose_device(params.device))


def train(
    dataset: Location,
    method: str,
    out: Location,
    *,
    ways: int | None = None,
    shots: int | None = None,
    steps: int | None = None,
    iterations: int | None = None,
    seed: int = 0,
    backbone: str | None = None,
    variants: Sequence[str] = (),
    start_from: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    device: Device | None = None,
) -> RunRecord:
    """Train one model into the folder `out`, or resume it. `settings` has keys such as `train.rate`."""
    stated = {"task.ways": ways, "task.shots": shots, "inner.steps": steps, "train.iterations": iterations}
    params = load_params(device=device)
    parents = {}
    layers = [choose(params.variants, name, "variant") for name in variants]
    layers += [nested(settings or {}), _stated(stated), _stated({"backbone.name": backbone})]
    if start_from:
        parent = RunRecord.of(Path(start_from)).settings
        other_method = None if parent.method == method else parent.method
        layers.append({"train": {"start_from": parent.dataset, "start_method": other_method}})
        parents[f"the model with {file_checksum(Path(start_from, MODEL_FILE))}"] = Path(start_from)
    layer = reduce(merge, layers)
    params, resolved, store = settings_and_store(params, dataset, method, layer, seed)
    for part in layer.keys() & {"attention", "inner"}:
        if getattr(resolved, part) is None:
            console.print(f"{method} has no `{part}` part, so those settings do not apply.")

    on = devices.choose_device(params.device)
    events = Path(out, "tensorboard") if params.tensorboard else None
    return train_run(resolved, store, Path(out), on, label(params, resolved, variants), parents, events)


def evaluate(
    run: Location,
    *,
    episodes: int | None = None,
    steps: Iterable[int] | None = None,
    dataset: Location | None = None,
    ways: int | None = None,
    shots: int | None = None,
    method: str | None = None,
    unbalanced: bool = False,
    views: int | None = None,
    device: Device | None = None,
) -> list[MetricsRow]:
    """Score a run on test classes: by default those of its own dataset, in the tasks that it trained on.

    `dataset` is another one, or where the run's own images now are. `method` is one that needs no training.
    With `unbalanced`, a further row is for tasks whose classes have unequal numbers of queries.
    """
    params = load_params(device=device)
    record = _trusted(Path(run), params)
    trained = record.settings
    name, task, store = data_for_testing(params, record, dataset, _stated({"ways": ways, "shots": shots}))
    settings = tested_as(_with_method(params, trained, method), name, task)
    with validating():
        spec = EvaluationSpec(
            episodes=settings.test.episodes if episodes is None else episodes,
            steps=(settings.steps,) if steps is None else tuple(steps),
            views=settings.backbone.views if views is None else views,
            measurements=("unbalanced",) if unbalanced else (),
        ).testing(trained, settings)

    evaluation = evaluate_run(Path(run), store, spec, devices.choose_device(params.device))
    if unbalanced and not (evaluation.audit or evaluation.not_finite):
        raise UserError("Unbalanced tasks need images to spare, and each task takes all of its classes'.")
    if evaluation.not_finite:
        raise UserError(
            f"{run} has no {evaluation.not_finite[0]}: its logits are not finite. Take fewer steps."
        )
    options = (*record.options, *transfer_label(params, trained, settings))
    if spec.views != settings.backbone.views:
        options = (
            *(each for each in options if not each.startswith("backbone.views=")),
            f"backbone.views={spec.views}",
        )
    return metrics_rows(settings, options, evaluation, Path(run))


def episodes(
    dataset: Location,
    split: Split = "test",
    *,
    ways: int | None = None,
    shots: int | None = None,
    queries: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Iterator[Task]:
    """Give the tasks that every method gets with these settings, in order. Only fixed test episodes end."""
    if split not in SPLITS:
        raise UserError(unknown("split", split, SPLITS))
    layer = merge(
        nested(settings or {}), _stated({"task.ways": ways, "task.shots": shots, "task.queries": queries})
    )
    _, resolved, store = settings_and_store(load_params(), dataset, "protonet", layer, seed)

    loader = Loader(store.manifest.data, resolved, torch.device("cpu"))
    drawn = split_episodes(resolved, store, split)
    fixed = store.manifest.fixed_episodes if split == "test" else 0
    return (
        loader.task(*map(torch.from_numpy, (store.images[episode.rows], *episode[1:])))
        for episode in map(drawn.draw, range(fixed) if fixed else itertools.count())
    )


def _with_method(params: Params, settings: Settings, method: str | None) -> Settings:
    return with_method(settings, params.settings(None, method)) if method else settings


def _stated(values: Mapping[str, object]) -> Layer:
    return nested({key: value for key, value in values.items() if value is not None})


def _trusted(folder: Path, params: Params) -> RunRecord:
    """A run folder may come from anyone, so it cannot by itself make a file run."""
    record = RunRecord.of(folder)
    codes = record.settings.codes
    if unnamed := [code for code in codes if code not in params.own_code()]:
        raise UserError(
            f"{folder} needs the code {unnamed[0]}, which runs only if params.yaml here names it."
        )
    if not has_own_code(record):
        files = " or ".join(str(file) for code in codes for file in files_of(code))
        raise UserError(f"{files} has changed since {folder} was trained. Restore it, or train again.")
    if not is_current(record):
        console.print(
            f"{folder} was trained by other versions of pc's numerical code, so it may not fit today's."
        )
    return record
