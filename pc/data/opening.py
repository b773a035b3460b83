"""From what a user calls a dataset, by name or by path, to its prepared store."""

# So that a bad setting is refused before NumPy loads.
__lazy_modules__ = ["pc.data.manifest", "pc.data.prepare", "pc.data.store"]

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike

from pc.config.layers import Layer
from pc.config.params import Params
from pc.config.settings import Settings, TaskSettings
from pc.data.catalog import source_of
from pc.data.manifest import ImageClass
from pc.data.places import find_prepared
from pc.data.prepare import open_prepared
from pc.data.store import Store, open_store
from pc.runs.metadata import RunRecord
from pc.runs.stored import DamagedFile
from pc.util.errors import UserError, unknown, validating
from pc.util.paths import at_home
from pc.util.progress import console


def with_dataset(params: Params, dataset: str | PathLike[str], source: Layer | None) -> tuple[str, Params]:
    """Give the dataset's name, and settings that know it. A path's name starts with `own_`."""
    if isinstance(dataset, str) and dataset in params.datasets:
        if source:
            raise UserError(f"`source` settings are for a path. Those of {dataset} belong in params.yaml.")
        return dataset, params
    if not isinstance(source or {}, dict):
        raise UserError(f"`source` is a section of settings, so it cannot be {source!r}.")
    path = at_home(dataset)
    if not path.exists():
        raise UserError(
            f"{unknown('dataset', str(dataset), params.datasets)} Nor is it a folder or a CSV file."
        )
    name = "own_" + re.sub(r"[^\w-]+", "_", path.resolve().stem, flags=re.ASCII)[:40]
    layer = {"source": (source or {}) | {"path": path}}
    return name, params.model_copy(update={"datasets": params.datasets | {name: layer}})


def open_dataset(params: Params, name: str, key: str | None = None) -> Store:
    """Open the prepared copy with that key if it is there, or else the copy at hand."""
    known = name in params.datasets
    if key and (folder := find_prepared(f"{name}-{key}")):
        try:
            return open_store(folder)
        except DamagedFile as error:
            if not known:
                raise UserError(f"{error} To prepare it again, name its images with --dataset.") from error
    if not known:
        raise UserError(f"{name} is not prepared in this folder. Say where its images are with --dataset.")
    source = source_of(params, name)
    source.fetch()
    return open_prepared(source)


def settings_and_store(
    params: Params, dataset: str | PathLike[str], method: str, layer: Layer, seed: int
) -> tuple[Params, Settings, Store]:
    """Resolve one run's settings, and open its dataset.

    For one run. Images at a path are kept at the backbone's size, and tasks are fitted to their number.
    """
    source = layer.get("source")
    layer = {part: layer[part] for part in layer if part != "source"}
    name, known = with_dataset(params, dataset, source)
    settings = known.settings(name, method, layer, seed=seed)
    if name in params.datasets:
        return known, settings, open_dataset(known, name)
    if settings.backbone.size:
        name, known = with_dataset(params, dataset, {"size": settings.backbone.size} | (source or {}))
    store = open_dataset(known, name)
    fitted = {"task": _fitted_task(settings.task, store.manifest.classes, layer.get("task", {}))}
    return known, known.settings(name, method, fitted, layer, seed=seed), store


def data_for_testing(
    params: Params, record: RunRecord, dataset: str | PathLike[str] | None, stated: Layer
) -> tuple[str, TaskSettings, Store]:
    """Open the dataset that a run is to be tested on. Give its name, and the task with what is `stated`."""
    trained, task = record.settings, record.settings.task.model_dump()
    name = trained.dataset
    if not dataset or dataset == name:
        store = open_dataset(params, name, record.data.key)
    else:
        name, store = _other_data(params, record, dataset)
    if name != trained.dataset:
        if name in params.datasets:  # so that its episodes are those of the runs that were trained on it
            task |= params.settings(name, "protonet").task.model_dump(exclude={"ways", "shots"})
        tested = [each for each in store.manifest.classes if each.split == "test"]
        with validating():
            task |= _fitted_task(TaskSettings.model_validate(task | stated), tested, stated)
    with validating():
        return name, TaskSettings.model_validate(task | stated), store


def _other_data(params: Params, record: RunRecord, dataset: str | PathLike[str]) -> tuple[str, Store]:
    """If it is the run's own data, it gets that name. At any other path, every class is a test class."""
    data, backbone = record.data, record.settings.backbone
    if dataset in params.datasets:
        name, store = str(dataset), open_dataset(params, str(dataset))
        return (record.settings.dataset if store.manifest.data.digest == data.digest else name), store
    if data.source:
        with suppress(UserError):  # they may be too few to split as its own images were
            name, known = with_dataset(params, dataset, data.source)
            if (store := open_dataset(known, name)).manifest.data.digest == data.digest:
                return record.settings.dataset, store
    alike = {
        "size": backbone.size or max(data.shape[:2]),
        "colour": data.shape[2] > 1 or bool(backbone.timm),
        "drawings": data.drawings,
    }
    name, known = with_dataset(params, dataset, alike | {"test_only": True})
    try:
        return f"other_{name}" if name == record.settings.dataset else name, open_dataset(known, name)
    except UserError as error:
        if "source." not in str(error):
            raise
        raise UserError(
            f"{error}\nFor that, name the dataset in params.yaml, with `test_only: true` in its `source`."
        ) from error


def _fitted_task(task: TaskSettings, classes: Sequence[ImageClass], stated: Layer) -> Layer:
    """Fewer ways and queries than usual where a small dataset has no more, unless the user stated them."""
    largest: dict[str, int] = {}
    sizes = Counter((each.split, each.group if task.within_group else "") for each in classes)
    for (split, _), size in sizes.items():
        largest[split] = max(size, largest.get(split, 0))
    most = {
        "ways": max(2, min(largest.values())),
        "queries": max(1, min(c.count for c in classes) - task.shots),
    }
    fitted = {key: n for key, n in most.items() if n < getattr(task, key) and key not in stated}
    for key, n in fitted.items():
        console.print(f"task.{key} is {n}, which is all that this dataset allows.")
    return fitted
