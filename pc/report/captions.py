"""What every table and figure must say about the runs behind it."""

from collections import Counter

from pc.config.settings import TrainSettings
from pc.data.datasets import DATASETS
from pc.report.names import METHODS, count, dataset_name, either
from pc.report.runs import Runs
from pc.study.plan import Study

NOT_A_RESULT = "Not a result: this study is a demonstration."
ON_VALIDATION = "Scored on validation classes, not test classes."
UNLESS_FINAL = "Scored on validation classes, except where it says test."
PROTOCOL_SENTENCES = {
    "transductive": "Transductive protocol, as in the paper: a task's queries are classified together.",
    "inductive": "Inductive protocol, which is not the paper's: each query is classified on its own.",
}


def training(runs: Runs) -> str:
    """Describe the tasks and the length of training, with datasets that share them named together."""
    datasets: dict[str, list[str]] = {}
    for dataset, group in runs.by_dataset().items():
        settings = [run.settings for run in group.planned]
        length = _length([s.train for s in settings if s.train.iterations])
        episodes = either(s.test.episodes for s in settings)
        on_test = group.planned[0].test_spec.split == "test"
        scored = f"tested on {episodes} episodes" if on_test else f"scored on {episodes} validation episodes"
        if on_test and _has_fixed_test(dataset, group):
            scored = "tested on its fixed episodes"
        facts = f"{either(s.task.ways for s in settings)}-way, {length}, {scored}"
        datasets.setdefault(facts, []).append(dataset_name(dataset))
    sentences = [f"{', '.join(names)}: {facts}." for facts, names in datasets.items()]
    return " ".join(sentences) + _first_weights(runs)


def _length(trainings: list[TrainSettings]) -> str:
    phrases = []
    if on_tasks := [each for each in trainings if not each.supervised]:
        batches, size = either(t.iterations for t in on_tasks), either(t.tasks for t in on_tasks)
        phrases.append(f"trained for {batches} batches of size {size}")
    if on_images := [each for each in trainings if each.supervised]:
        batches, size = either(t.iterations for t in on_images), either(t.tasks * t.images for t in on_images)
        phrases.append(f"pretrained for {batches} batches of {size} images")
    return " or ".join(phrases) or "not trained"


def _has_fixed_test(dataset: str, runs: Runs) -> bool:
    if dataset in DATASETS:
        return DATASETS[dataset].fixed_test
    return any(result.data.fixed_test for result in runs.finished)


def _first_weights(runs: Runs) -> str:
    sentences = []
    for settings in (run.settings for run in runs.planned):
        if dataset := settings.train.start_from:
            start_method = settings.train.start_method or settings.method
            child, parent = (METHODS.get(name, name) for name in (settings.method, start_method))
            sentences.append(
                f" Where {child} starts from {dataset_name(dataset)}, the weights are those of {parent}."
            )
    return "".join(dict.fromkeys(sentences))


def caveats(study: Study, runs: Runs) -> list[str]:
    """List whatever would mislead a reader who was not told."""
    found = study_caveats(study) + data_caveats(runs)
    duplicates = {result.run.settings.dataset: result.data.duplicates for result in runs.finished}
    found += [
        f"{dataset_name(dataset)} has {count(number, 'image')} in more than one split."
        for dataset, number in duplicates.items()
        if number
    ]
    if study.skipped:
        found.append(f"Skipped, as the data was not at hand: {', '.join(map(dataset_name, study.skipped))}.")
    if kept := [result.record.code for result in runs.finished if result.pinned]:
        codes = ", ".join(sorted(set(kept)))
        found.append(f"pin_code kept {count(len(kept), 'run')} of older training code ({codes}).")
    if overflowed := [result for result in runs.finished if result.evaluation.not_finite]:
        found.append(
            f"Some measurements of {count(len(overflowed), 'run')} were not finite, such as the "
            f"{overflowed[0].evaluation.not_finite[0]} of {overflowed[0].folder}. They show as missing."
        )
    others = Counter((result.run.settings.dataset, result.data.digest) for result in runs.unpooled)
    found += [
        f"Left out: {count(number, 'run')} on another copy of {dataset_name(dataset)} (digest {digest})."
        for (dataset, digest), number in others.items()
    ]
    if runs.missing:
        found.append(f"Unfinished: {runs.missing} of {count(len(runs.planned), 'run')} missing.")
    return found


def study_caveats(study: Study) -> list[str]:
    found = [NOT_A_RESULT] if study.settings.demo else []
    if study.settings.split == "val":
        final = any(run.test_spec.measures("final") for run in study.runs)
        found.append(UNLESS_FINAL if final else ON_VALIDATION)
    return found


def data_caveats(runs: Runs) -> list[str]:
    notes = [
        f"{dataset_name(dataset)} is not the standard data: {data.note.rstrip('.')}."
        for result in runs.finished
        for dataset, data in result.copies.items()
        if not data.standard
    ]
    return list(dict.fromkeys(notes))
