"""Train into a run folder, from the start or from where an earlier process stopped."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch

from pc.data.collection import SPLITS
from pc.data.store import Store
from pc.engine import provenance
from pc.engine.checkpoints import load_checkpoint, remove_checkpoints, save_checkpoint, save_model
from pc.engine.devices import make_executor
from pc.engine.first_weights import first_weights
from pc.engine.trainer import Trainer, split_episodes
from pc.errors import UserError
from pc.files import write_atomically
from pc.layers import flatten
from pc.locks import writing_to
from pc.plan import training_code
from pc.progress import console, progress_bar
from pc.records import (
    HISTORY_FILE,
    MODEL_FILE,
    PROGRESS_FILE,
    RUN_FILE,
    START_FILE,
    Epoch,
    RunRecord,
    RunStart,
    best_validation,
)
from pc.settings import Settings
from pc.signals import stopping_afterwards
from pc.spreadsheet import csv_text

CHECKPOINT_EVERY_SECONDS = 120


def train(
    settings: Settings,
    store: Store,
    folder: Path,
    device: torch.device,
    options: Sequence[str] = (),
    parents: Mapping[str, Path] | None = None,
) -> RunRecord:
    """A folder that holds this run, finished, is left as it is. One that holds another run is refused.

    It starts from whichever of the `parents`, which are run folders by name, validated best.
    """
    parents, data = parents or {}, store.manifest.data
    if bool(parents) != bool(settings.train.start_from):
        raise UserError("train.start_from is for studies. For one run, use --start-from RUN.")
    if settings.backbone.centre and not data.drawings:
        raise UserError(
            f"backbone.centre looks for ink, and {settings.dataset} is not read as drawings. "
            "For drawings of your own, set source.drawings=true."
        )
    parent = max(parents, key=lambda name: best_validation(parents[name]), default=None)
    start = RunStart(
        settings=settings,
        options=tuple(options),
        data=data,
        code=training_code(),
        parents=tuple(parents),
        started_from=parent,
    )
    # Before anything is written, so that a task that the data cannot supply leaves no folder behind.
    episodes = {split: split_episodes(settings, store, split) for split in SPLITS}
    trained_classes = _trained_classes(settings, store, parents[parent] if parent else None)
    with writing_to(folder):
        if (folder / RUN_FILE).exists():
            finished = RunRecord.read(folder / RUN_FILE)
            _refuse_another_run(folder, finished, start.model_copy(update={"code": finished.code}))
            return finished
        if (folder / START_FILE).exists():
            _refuse_another_run(folder, RunStart.read(folder / START_FILE), start)
        elif others := [name for name in (MODEL_FILE, HISTORY_FILE) if (folder / name).exists()]:
            raise UserError(f"{folder} is no run folder, but holds a {others[0]}. Choose another folder.")
        resumed = load_checkpoint(folder, device)
        begin = resumed or first_weights(settings, data.shape, parents[parent] if parent else None)
        trainer = Trainer(settings, store, make_executor(settings, store, device), begin)
        start.write(folder / START_FILE)
        if data.duplicates:
            console.print(
                f"Images that are in more than one split, which flatters scores: {data.duplicates:,}"
            )
        for split, each in episodes.items():
            if names := ", ".join(each.left_out):
                console.print(f"Left out of {split}, with fewer than {each.task.ways} classes: {names}")

        made_with = {"commit": provenance.commit(), "packages": provenance.packages()}
        _train_to_the_end(trainer, folder)

        progress = trainer.progress
        save_model(folder / MODEL_FILE, list(progress.best.values()))
        _write_history(folder / HISTORY_FILE, progress.history)
        record = RunRecord.model_validate(
            dict(start)
            | made_with
            | {"hardware": provenance.hardware(device), "seconds": round(progress.seconds, 1)}
            | {"best_iterations": list(progress.best), "executor": trainer.executor.name}
            | {"features": trainer.features, "trained_classes": trained_classes}
        )
        record.write(folder / RUN_FILE)
        remove_checkpoints(folder)
        (folder / START_FILE).unlink()
        return record


def _trained_classes(settings: Settings, store: Store, parent: Path | None) -> list[str]:
    inherited, classes = set(RunRecord.of(parent).trained_classes if parent else ()), store.manifest.classes
    if seen := [each.name for each in classes if each.split == "test" and each.name in inherited]:
        raise UserError(
            f"{parent} was trained on {len(seen)} of this run's test classes, such as '{seen[0]}'. "
            "Give both runs the same split or, if these are other classes, other names."
        )
    return sorted(
        inherited | {each.name for each in classes if each.split == "train" and settings.train.iterations}
    )


def _train_to_the_end(trainer: Trainer, folder: Path) -> None:
    progress, plan = trainer.progress, trainer.settings.train
    if progress.done:
        console.print(f"Resuming from batch {progress.done:,}.")
    began = time.monotonic() - progress.seconds

    def save() -> None:
        trainer.refuse_divergence()
        progress.seconds = time.monotonic() - began
        save_checkpoint(folder, progress)

    with progress_bar("batch", plan.iterations, progress.done, folder / PROGRESS_FILE) as advance:
        while not progress.history or progress.history[-1].iteration < plan.iterations:
            validated = progress.history[-1].iteration if progress.history else 0
            _train_until(min(validated + plan.val_every, plan.iterations), trainer, advance, save)
            epoch = trainer.validate()  # a signal may cut this short: the state before it is saved
            trained = (
                f"loss {epoch.train_loss:.3f}, accuracy {epoch.train_accuracy:.1f}%, "
                if epoch.iteration
                else ""
            )
            console.print(f"batch {epoch.iteration:,}: {trained}in validation {epoch.val_accuracy:.1f}%")
    progress.seconds = time.monotonic() - began


def _train_until(
    batch: int, trainer: Trainer, advance: Callable[[int], None], save: Callable[[], None]
) -> None:
    while trainer.progress.done < batch:
        due = time.monotonic() + CHECKPOINT_EVERY_SECONDS
        with stopping_afterwards() as signals:
            for _ in range(trainer.progress.done, batch):
                trainer.step()
                advance(1)
                if signals or time.monotonic() >= due:
                    break
            save()


def _refuse_another_run(folder: Path, there: RunStart, wanted: RunStart) -> None:
    def identity(run: RunStart) -> dict[str, object]:
        settings = run.settings.model_dump(exclude={"test"})
        origin = {"the run that it starts from": run.started_from, "the code's hash": run.code}
        return dict(flatten(settings)) | {"the data's digest": run.data.digest} | origin

    old, new = identity(there), identity(wanted)
    differences = [
        f"{key} is {old[key]}, not {new[key]}" for key in old if key in new and old[key] != new[key]
    ]
    if old != new:
        raise UserError(f"{folder} holds another run: {'; '.join(differences[:4])}. Choose another folder.")


def _write_history(path: Path, history: Sequence[Epoch]) -> None:
    rows = ([*epoch.model_dump().values()] for epoch in history)
    write_atomically(path, csv_text([[*Epoch.model_fields], *rows]))
