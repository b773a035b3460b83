"""`pc clean`: what pc has stored that no study needs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pc.config.params import PARAMS, Params
from pc.runs import feature_cache, store
from pc.runs.identity import has_own_code, is_current, is_newer, shared_settings
from pc.runs.paths import WORK
from pc.runs.record import Record
from pc.study.plan import RESULTS, Study, plan
from pc.util.errors import UserError
from pc.util.hashing import digest
from pc.util.locks import in_use


class Unneeded(NamedTuple):
    kind: str
    name: str
    reason: str
    delete: Callable[[], None]


def unneeded(params: Params) -> list[Unneeded]:
    if not PARAMS.exists():
        raise UserError(f"There is no {PARAMS} here to say which runs are needed, so none is touched.")
    studies = [plan(params, name) for name in params.studies]
    backbones = {run.settings.backbone.name for study in studies for run in study.runs}
    features = [
        Unneeded("feature caches", str(folder), reason, partial(feature_cache.delete, folder))
        for folder, reason in feature_cache.unused(backbones)
    ]
    return [*_runs(params, studies), *_records(studies), *features]


def _runs(params: Params, studies: list[Study]) -> Iterator[Unneeded]:
    """The data is not compared: a run on another copy is needed again as soon as PC_DATA names that copy."""
    wanted = {digest(shared_settings(run.trained)) for study in studies for run in study.runs}
    # A study that has left params.yaml may only be on another branch, or in another file.
    others = (folder for folder in RESULTS.glob("*/records") if folder.parent.name not in params.studies)
    spared = {record.folder for folder in others for _, record in _records_in(folder)}
    for name in store.stored_names():
        stored = store.read_stored(name)
        if not stored or name in spared or is_newer(stored) or in_use(WORK / name):
            continue
        if digest(shared_settings(stored.settings)) not in wanted:
            reason = "no study has its settings"
        elif not has_own_code(stored):
            reason = "made before your code changed"
        elif not is_current(stored) and stored.code != params.pin_code:
            reason = f"made by older code ({stored.code})"
        else:
            continue
        yield Unneeded("runs", name, reason, partial(store.delete, name))


def _records(studies: list[Study]) -> Iterator[Unneeded]:
    for study in studies:
        planned = {study.record_file(run) for run in study.runs}
        for file, _ in _records_in(study.records, but=planned):
            yield Unneeded("records", str(file), "its study has no such run", file.unlink)


def _records_in(folder: Path, but: set[Path] | None = None) -> Iterator[tuple[Path, Record]]:
    for file in sorted(set(folder.glob("*/*-??????????.json")) - (but or set())):
        with suppress(UserError):  # what is no record is left alone
            yield file, Record.read(file)
