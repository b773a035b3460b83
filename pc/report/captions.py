"""What every table and figure must say about the runs behind it."""

from pc.plan import Study
from pc.report.names import count, dataset_name, either
from pc.report.runs import Runs

NOT_A_RESULT = "Not a result: this study is a demonstration."
ON_VALIDATION = "Scored on validation classes, not test classes."
UNLESS_FINAL = "Scored on validation classes, except where it says test."
PROTOCOL_SENTENCES = {
    "transductive": "Transductive protocol, as in the paper: a task's queries are classified together.",
    "inductive": "Inductive protocol, which is not the paper's: each query is classified on its own.",
}


def training(runs: Runs) -> str:
    """The tasks and the length of training, with datasets that share them named together."""
    datasets: dict[str, list[str]] = {}
    for dataset, group in runs.by_dataset().items():
        settings = [run.settings for run in group.planned]
        trained = [s.train for s in settings if s.train.iterations]
        batches, size = either(t.iterations for t in trained), either(t.tasks for t in trained)
        length = f"trained for {batches} batches of size {size}" if trained else "not trained"
        episodes, on_test = either(s.test.episodes for s in settings), group.planned[0].exam.split == "test"
        scored = f"tested on {episodes} episodes" if on_test else f"scored on {episodes} validation episodes"
        facts = f"{either(s.task.ways for s in settings)}-way, {length}, {scored}"
        datasets.setdefault(facts, []).append(dataset_name(dataset))
    return " ".join(f"{', '.join(names)}: {facts}." for facts, names in datasets.items())


def caveats(study: Study, runs: Runs) -> list[str]:
    """Whatever would mislead a reader who was not told."""
    found = study_caveats(study) + data_caveats(runs)
    duplicates = {result.run.settings.dataset: result.record.data.duplicates for result in runs.finished}
    found += [
        f"{dataset_name(dataset)} has {count(number, 'image')} in more than one split."
        for dataset, number in duplicates.items()
        if number
    ]
    if study.skipped:
        found.append(f"Skipped, as the data was not at hand: {', '.join(map(dataset_name, study.skipped))}.")
    if kept := [run.code for run in runs.planned if run.code != study.code]:
        found.append(
            f"pin_code kept {count(len(kept), 'run')} of older training code "
            f"({', '.join(sorted(set(kept)))}; the current code is {study.code})."
        )
    if runs.missing:
        found.append(f"Unfinished: {runs.missing} of {count(len(runs.planned), 'run')} missing.")
    return found


def study_caveats(study: Study) -> list[str]:
    on_validation = UNLESS_FINAL if any(run.exam.final for run in study.runs) else ON_VALIDATION
    return [NOT_A_RESULT] * study.settings.demo + [on_validation] * (study.settings.split == "val")


def data_caveats(runs: Runs) -> list[str]:
    notes = [
        f"{dataset_name(result.run.settings.dataset)} is not the standard data: "
        f"{result.record.data.note.rstrip('.')}."
        for result in runs.finished
        if not result.record.data.standard
    ]
    return list(dict.fromkeys(notes))
