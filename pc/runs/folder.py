"""One run's folder, from its start to its end. Only files with pc's own names are written or deleted."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from pc.runs.identity import has_own_code, is_current, shared_settings
from pc.runs.metadata import (
    HISTORY_FILE,
    MODEL_FILE,
    PROGRESS_FILE,
    RUN_FILE,
    START_FILE,
    Epoch,
    RunRecord,
    RunStart,
)
from pc.util.errors import UserError
from pc.util.files import write_atomically
from pc.util.progress import console
from pc.util.spreadsheet import csv_text

CHECKPOINTS = ("checkpoint.safetensors", "checkpoint-earlier.safetensors")  # the latest first
RUN_FILES = (RUN_FILE, MODEL_FILE, HISTORY_FILE, START_FILE, PROGRESS_FILE, *CHECKPOINTS)


def claim(folder: Path, wanted: RunStart) -> RunRecord | None:
    """Refuse a folder that holds anything but this run. Give the run if it is finished."""
    if (folder / RUN_FILE).exists():
        finished = RunRecord.read(folder / RUN_FILE)
        _refuse_another_run(folder, finished, wanted)
        if not is_current(finished):
            console.print(f"{folder} was trained by other code. To train it anew, choose another folder.")
        return finished
    if (folder / START_FILE).exists():
        started = RunStart.read(folder / START_FILE)
        _refuse_another_run(folder, started, wanted)
        if not is_current(started):
            raise UserError(f"{folder} was started by code that trains differently. Choose another folder.")
    elif others := [name for name in RUN_FILES if (folder / name).exists()]:
        raise UserError(f"{folder} is no run folder, but holds a {others[0]}. Choose another folder.")
    return None


def begin(folder: Path, start: RunStart) -> None:
    start.write(folder / START_FILE)


def keep_checkpoint(folder: Path, content: bytes) -> None:
    latest, earlier = (folder / name for name in CHECKPOINTS)
    if latest.exists():
        latest.replace(earlier)
    write_atomically(latest, content)


def keep_history(folder: Path, history: Sequence[Epoch]) -> None:
    rows = [list(epoch.model_dump().values()) for epoch in history]
    write_atomically(folder / HISTORY_FILE, csv_text([list(Epoch.model_fields), *rows]))


def finish(folder: Path, record: RunRecord, model: bytes, history: Sequence[Epoch]) -> None:
    """Write the run's files, with the one that marks it as finished last, and drop its checkpoints."""
    write_atomically(folder / MODEL_FILE, model)
    keep_history(folder, history)
    record.write(folder / RUN_FILE)
    delete_files(folder, [*CHECKPOINTS, START_FILE])


def restate(folder: Path, finished: RunRecord, wanted: RunStart) -> RunRecord:
    """Give a finished run the wanted settings for testing, which change no weight."""
    settings = wanted.settings.model_copy(update={"own_code": finished.settings.own_code})
    if settings == finished.settings:
        return finished
    record = finished.model_copy(update={"settings": settings, "options": wanted.options})
    record.write(folder / RUN_FILE)
    return record


def delete_files(folder: Path, names: Sequence[str]) -> None:
    """Delete the files, and what a killed process left of writing them."""
    for name in names:
        for path in [folder / name, *folder.glob(f".{name}.????????.partial")]:
            path.unlink(missing_ok=True)


def set_aside(path: Path) -> Path:
    """Rename a damaged file, in case some of it can be saved. Give its new path."""
    names = (path.with_name(f"{path.name}.{number}.damaged") for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _refuse_another_run(folder: Path, there: RunStart, wanted: RunStart) -> None:
    def identity(run: RunStart) -> dict[str, object]:
        origin = {"the data's digest": run.data.digest, "the run that it starts from": run.started_from}
        return shared_settings(run.settings) | origin

    old, new = identity(there), identity(wanted)
    differences = [
        f"{key} is {old.get(key)}, not {new.get(key)}" for key in old | new if old.get(key) != new.get(key)
    ]
    if not differences and not has_own_code(there):
        differences = [f"{' or '.join(there.settings.codes)} has changed"]
    if differences:
        raise UserError(f"{folder} holds another run: {'; '.join(differences[:4])}. Choose another folder.")
