"""A study on this machine: the copies of its data, and the folders that hold its runs or will."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pc.config.own_code import hash_of
from pc.config.params import Params
from pc.config.settings import BackboneSettings
from pc.data.catalog import source_of
from pc.data.source import Source
from pc.runs import format1, store
from pc.runs.identity import is_current, name_prefix, run_name, scores_name, trains_alike
from pc.runs.metadata import RunStart
from pc.runs.paths import LOGS, RUNS, SCRATCH
from pc.runs.scores import Evaluation
from pc.runs.versions import raised, testing_versions
from pc.study.plan import Run, Study, changed_code
from pc.util.errors import UserError
from pc.util.hashing import digest


@dataclass(frozen=True)
class LocalRun:
    """A planned run's place. Its paths are named by all that decides their content."""

    run: Run
    name: str  # of its folder, which runs that differ only in their testing share
    scores_file: str
    parents: tuple[str, ...] = ()  # the folders whose best it starts from
    pinned: bool = False  # whether `pin_code` kept it, or a run that it started from
    own_images: str = ""  # for its record

    @property
    def folder(self) -> Path:
        return RUNS / self.name

    @property
    def scores(self) -> Path:
        return self.folder / self.scores_file

    @property
    def log(self) -> Path:
        return LOGS / self.name / f"{self.scores.stem}.log"

    @property
    def testing(self) -> Path:
        """Holds its job's lock and progress, so that the tests of one run can go side by side."""
        return SCRATCH / "tests" / self.name.replace("/", "-") / self.scores.stem

    @property
    def trained(self) -> bool:
        return store.is_trained(self.name)

    @property
    def finished(self) -> bool:
        return self.scores.exists()


@dataclass(frozen=True)
class LocalStudy:
    plan: Study
    runs: dict[str, LocalRun]  # by the planned run's name; none for a dataset that is not at hand
    sources: dict[str, Source]  # by dataset
    passed_over: list[str] = field(default_factory=list)  # folders that started from a run of another method

    @property
    def pretrained(self) -> dict[str, BackboneSettings]:
        """By timm's name."""
        backbones = (local.run.settings.backbone for local in self.runs.values())
        return {backbone.timm: backbone for backbone in backbones if backbone.timm}


def locate(params: Params, study: Study, need_data: bool = True) -> LocalStudy:
    """Find each run among the stored ones, or name the folder that it will get."""
    store.mend_all()
    sources = _sources(params, study, need_data)
    finder = _Finder(study.pin_code)
    placed: dict[str, LocalRun] = {}
    for run in sorted(study.runs, key=lambda run: bool(run.parents)):
        if set(run.datasets) <= sources.keys() and all(parent in placed for parent in run.parents):
            placed[run.name] = finder.place(run, sources, [placed[parent] for parent in run.parents])
    runs = {run.name: placed[run.name] for run in study.runs if run.name in placed}

    recorded = {dataset for run in study.runs if study.record_file(run).exists() for dataset in run.datasets}
    kept = [run for run in study.runs if run.name in runs or set(run.datasets) <= {*recorded, *sources}]
    skipped = [dataset for dataset in _datasets(study) if dataset not in sources and dataset not in recorded]
    passed_over = sorted(finder.passed_over - {local.name for local in runs.values()})
    return LocalStudy(replace(study, runs=kept, skipped=skipped), runs, sources, passed_over)


def own_images_of(run: Run, sources: Mapping[str, Source]) -> str:
    """Name the files of the user's own datasets that the run is trained and tested on."""
    return " ".join(sources[name].fresh_key for name in run.datasets if sources[name].own_images)


def _datasets(study: Study) -> list[str]:
    return list(dict.fromkeys(dataset for run in study.runs for dataset in run.datasets))


def _sources(params: Params, study: Study, need_data: bool) -> dict[str, Source]:
    sources = {}
    for dataset in _datasets(study):
        try:
            source = source_of(params, dataset)
        except UserError:
            tested_on = {run.settings.dataset for run in study.runs if dataset in run.datasets}
            if need_data or not any((study.records / each).exists() for each in tested_on):
                raise
            continue
        if study.settings.download or source.at_hand:
            sources[dataset] = source.model_copy(update={"in_study": True})
    return sources


class _Finder:
    """Looks runs up by what their files say, since an earlier pc may have named them otherwise."""

    def __init__(self, pin_code: str | None) -> None:
        self.pin_code = pin_code
        self.passed_over: set[str] = set()
        self._names = defaultdict(list)
        for name in store.stored_names():
            self._names[name.rpartition("-")[0]].append(name)

    def place(self, run: Run, sources: Mapping[str, Source], parents: list[LocalRun]) -> LocalRun:
        source = sources[run.trained.dataset]
        folders = tuple(sorted({parent.name for parent in parents}))
        name = run_name(run.trained, source.key, folders)
        inputs = run.settings.own_code
        if run.test_spec.changes:
            inputs = digest(changed_code(run.settings), sources[run.settings.dataset].key)
        scores = scores_name(run.test_spec, inputs)
        pinned = any(parent.pinned for parent in parents)
        settled = store.is_trained(name) and not self.pin_code
        if not settled and (found := self._stored(run, source.key, folders)):
            name, stored = max(found.items(), key=lambda pair: self._preference(run, *pair))
            pinned |= not is_current(stored)
            if not (RUNS / name / scores).exists() and _old_scores_hold(run, name, stored):
                scores = format1.scores_name(run.test_spec)
        own_images = own_images_of(run, sources)
        return LocalRun(run, name, scores_file=scores, parents=folders, pinned=pinned, own_images=own_images)

    def _stored(self, run: Run, data_key: str, parents: tuple[str, ...]) -> dict[str, RunStart]:
        found = {}
        for name in self._names[name_prefix(run.trained)]:
            stored = store.read_stored(name)
            if not (stored and stored.data.key == data_key and trains_alike(stored, run.trained)):
                continue
            if not (is_current(stored) or (stored.code == self.pin_code and store.is_trained(name))):
                continue
            # The best of many is also the best of any few that hold it.
            if not parents or (stored.started_from in parents and set(parents) <= set(stored.parents)):
                found[name] = stored
            elif _method_of(str(stored.started_from)) != _method_of(parents[0]):
                self.passed_over.add(name)
        return found

    def _preference(self, run: Run, name: str, stored: RunStart) -> tuple[bool, ...]:
        same_views = stored.settings.backbone.views == run.test_spec.views
        return store.is_trained(name), stored.code == self.pin_code, same_views


def _method_of(folder: str) -> str:
    return folder.partition("/")[2].rsplit("-", 4)[0]


def _old_scores_hold(run: Run, name: str, stored: RunStart) -> bool:
    """Tell whether the scores that format 1 stored are those that testing would give today."""
    if run.test_spec.changes:
        return False
    file = RUNS / name / format1.scores_name(run.test_spec)
    settings = stored.settings
    if stored.format_version > 1 or not file.exists() or raised(testing_versions(run.test_spec.measurements)):
        return False
    if settings.backbone.views != run.test_spec.views or settings.own_code != hash_of(*settings.codes):
        return False
    # It scored logits that were not finite as wrong answers, and such an angle or attention as 0.
    old = Evaluation.read(file)
    counts = (count for score in (*old.scores, *old.final_scores) for count in score.correct)
    return all(counts) and all(old.audit.get("angle", ()))
