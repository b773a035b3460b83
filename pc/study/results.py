"""A study's records: writing them from its finished runs, and reading those that answer its plan."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pc.data.source import Source
from pc.runs.identity import training_settings
from pc.runs.metadata import HISTORY_FILE, Epoch, RunRecord, read_history
from pc.runs.paths import WORK
from pc.runs.record import Record
from pc.runs.scores import Evaluation
from pc.runs.versions import testing_versions
from pc.study.local import LocalRun
from pc.study.plan import Run, Study
from pc.util.errors import UserError


def write_record(local: LocalRun, file: Path) -> None:
    """Record a finished run under the label and the settings that its study asked for."""
    run = local.run
    stored = RunRecord.of(local.folder)
    evaluation = Evaluation.read(local.scores)
    Record(
        folder=local.name,
        identity="" if local.pinned else run.identity,
        test_identity=run.test_identity,
        own_images=local.own_images,
        run=stored.model_copy(update={"settings": run.trained, "options": run.options}),
        history=read_history(local.folder),
        evaluation=evaluation.model_copy(update={"spec": run.test_spec}),
    ).write(file)


def write_records(study: Study, runs: Iterable[LocalRun]) -> None:
    for local in runs:
        if local.finished:
            write_record(local, study.record_file(local.run))


def unfinished_histories(runs: Iterable[LocalRun]) -> dict[str, list[Epoch]]:
    """Read what each run has learnt so far, by its name, if it has no scores yet."""
    histories = {}
    for local in runs:
        folder = local.folder if local.trained else WORK / local.name
        if not local.finished and (folder / HISTORY_FILE).exists():
            with suppress(UserError):
                histories[local.run.name] = read_history(folder)
    return histories


def read_records(study: Study, sources: Mapping[str, Source]) -> dict[str, Record]:
    """Read the records that have the settings and versions of the study's runs, by the run's name."""
    records = {}
    for run in study.runs:
        file = study.record_file(run)
        if run.name not in records and file.exists():
            record = Record.read(file)
            if _answers(record, run, study) and _has_same_images(record, run, sources):
                records[run.name] = record
    return records


def _answers(record: Record, run: Run, study: Study) -> bool:
    trained = record.identity == run.identity or record.run.code == study.pin_code
    evaluation = record.evaluation
    versions = testing_versions(run.test_spec.measurements)
    is_current = all(evaluation.versions.get(piece, 1) == versions[piece] for piece in versions)
    tested = (
        is_current and record.test_identity == run.test_identity and evaluation.spec.covers(run.test_spec)
    )
    return trained and tested and training_settings(record.run.settings) == training_settings(run.trained)


def _has_same_images(record: Record, run: Run, sources: Mapping[str, Source]) -> bool:
    """A user's own dataset is whatever its files are now. Any copy of a published one counts."""
    at_hand = [sources[name] for name in run.datasets if name in sources]
    return all(source.fresh_key in record.own_images.split() for source in at_hand if source.own_images)
