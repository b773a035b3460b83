"""Train into a run folder, from the start or from where an earlier process stopped."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch

from pc.config.settings import Settings
from pc.data.episodes import used_splits
from pc.data.store import Store
from pc.execution.devices import make_executor
from pc.methods.assembly import split_episodes, untrained_head
from pc.runs import folder as run_folder
from pc.runs.metadata import PROGRESS_FILE, Epoch, RunRecord, RunStart, best_validation
from pc.runs.versions import code_name, training_versions
from pc.training import provenance
from pc.training.checkpoints import load_checkpoint, model_file, save_checkpoint
from pc.training.events import writing_events
from pc.training.first_weights import first_weights
from pc.training.outer_loop import Trainer
from pc.util.errors import UserError
from pc.util.locks import writing_to
from pc.util.progress import console, progress_bar
from pc.util.signals import stopping_afterwards

CHECKPOINT_EVERY_SECONDS = 120


def train_run(
    settings: Settings,
    store: Store,
    folder: Path,
    device: torch.device,
    options: Sequence[str] = (),
    parents: Mapping[str, Path] | None = None,
    events: Path | None = None,
) -> RunRecord:
    """Train a run into the folder. A finished one keeps its weights, and another run's folder is refused.

    It starts from whichever of the `parents`, which are run folders by name, validated best.
    TensorBoard's `events` go to that folder.
    """
    parents = parents or {}
    data = store.manifest.data
    if bool(parents) != bool(settings.train.start_from):
        raise UserError("train.start_from is for studies. For one run, use --start-from RUN.")
    if settings.backbone.centre and not data.drawings:
        raise UserError(
            f"backbone.centre looks for ink, and {settings.dataset} is not read as drawings. "
            "For drawings of your own, set source.drawings=true."
        )
    if len(parents) > 1 and not all(
        RunRecord.of(each).settings.train.val_episodes for each in parents.values()
    ):
        raise UserError(
            "train.start_from chooses among several runs by validation, but one of them has none."
        )
    parent = max(parents, key=lambda name: best_validation(parents[name]), default=None)
    start = RunStart(
        settings=settings,
        options=tuple(options),
        data=data,
        code=code_name(),
        versions=training_versions(settings),
        parents=tuple(parents),
        started_from=parent,
    )
    # Before anything is written, so that a task that the data cannot supply leaves no folder behind.
    if settings.train.supervised:
        untrained_head(settings, data.shape)
    episodes = {split: split_episodes(settings, store, split) for split in used_splits(settings)}
    trained_classes = _trained_classes(settings, store, parents[parent] if parent else None)
    with writing_to(folder):
        if finished := run_folder.claim(folder, start):
            return run_folder.restate(folder, finished, start)
        resumed = load_checkpoint(folder, device)
        begin = resumed or first_weights(settings, data.shape, parents[parent] if parent else None)
        trainer = Trainer(settings, store, make_executor(settings, store, device), begin)
        run_folder.begin(folder, start)
        if data.duplicates:
            console.print(
                f"Images that are in more than one split, which flatters scores: {data.duplicates:,}"
            )
        for split, each in episodes.items():
            if names := ", ".join(each.left_out):
                console.print(f"Left out of {split}, with fewer than {each.task.ways} classes: {names}")

        commit, packages = provenance.commit(), provenance.packages()  # they may change while it trains
        with writing_events(events, trainer.progress.history) as add_event:
            _train_to_the_end(trainer, folder, add_event)

        progress = trainer.progress
        record = RunRecord(
            **dict(start),
            commit=commit,
            packages=packages,
            hardware=provenance.hardware(device),
            executor=trainer.executor.name,
            trained_classes=trained_classes,
            features=trainer.features,
            seconds=round(progress.seconds, 1),
            best_iterations=list(progress.best),
        )
        run_folder.finish(folder, record, model_file(list(progress.best.values())), progress.history)
        return record


def _trained_classes(settings: Settings, store: Store, parent: Path | None) -> list[str]:
    inherited = set(RunRecord.of(parent).trained_classes if parent else ())
    classes = store.manifest.classes
    if seen := [each.name for each in classes if each.split == "test" and each.name in inherited]:
        raise UserError(
            f"{parent} was trained on {len(seen)} of this run's test classes, such as '{seen[0]}'. "
            "Give both runs the same split or, if these are other classes, other names."
        )
    return sorted(
        inherited | {each.name for each in classes if each.split == "train" and settings.train.iterations}
    )


def _train_to_the_end(trainer: Trainer, folder: Path, add_event: Callable[[Epoch], None]) -> None:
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
            run_folder.keep_history(folder, progress.history)
            add_event(epoch)
            console.print(_described(epoch))
    progress.seconds = time.monotonic() - began


def _described(epoch: Epoch) -> str:
    facts = []
    if epoch.iteration:
        facts.append(f"loss {epoch.train_loss:.3f}, accuracy {epoch.train_accuracy:.1f}%")
    if epoch.val_accuracy is not None:
        facts.append(f"in validation {epoch.val_accuracy:.1f}%")
    return f"batch {epoch.iteration:,}: {', '.join(facts) or 'nothing to train or validate'}"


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
