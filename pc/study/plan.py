"""A study as its runs. Planning reads the settings alone, so it is the same on every machine."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pc.config.declared import GENERAL_REPORTS, DeclaredPaper, declared_measurements, declared_paper
from pc.config.own_code import hash_of
from pc.config.params import Params, Report, StudySettings
from pc.config.settings import Protocol, Settings
from pc.data.collection import SPLITS
from pc.data.datasets import DATASETS
from pc.runs.identity import name_prefix, shared_settings, training_settings
from pc.runs.scores import EvaluationSpec
from pc.runs.versions import data_versions, raised, training_versions
from pc.study.grids import Request, requests
from pc.study.labels import TRANSFER_WORDS
from pc.util.errors import UserError, choose
from pc.util.hashing import digest

RESULTS, FIGURES = Path("results"), Path("figures")


@dataclass(frozen=True)
class Run:
    settings: Settings  # as it is tested
    trained: Settings  # of the run whose weights it tests, which others may share
    options: tuple[str, ...]  # its label: what sets it apart from its method, such as "unscaled"
    reports: frozenset[Report]  # the tables and figures that show it
    test_spec: EvaluationSpec
    identity: str  # of all that decides its weights, but for the copy of the data
    test_identity: str = ""  # of the code and data that it is tested with, if they are not its training's
    parents: tuple[str, ...] = ()  # names of the runs whose best it starts from
    swept: tuple[str, ...] = ()  # the part of its label that validation chooses

    @cached_property
    def name(self) -> str:
        """Its record's name. New code and other data keep it, so that `git diff` shows what they change."""
        spec = self.test_spec
        test: tuple = (spec.split, spec.episodes, spec.views, self.settings.train.start_method)
        if spec.changes:
            test += (shared_settings(self.settings),)
        return f"{name_prefix(self.settings)}-{digest(shared_settings(self.trained), test)}"

    @property
    def trained_options(self) -> tuple[str, ...]:
        """Its label without what only its test changes."""
        of_test = (*TRANSFER_WORDS, "head.options.") if self.test_spec.head else TRANSFER_WORDS
        return tuple(option for option in self.options if not option.startswith(of_test))

    @property
    def datasets(self) -> list[str]:
        """Those that it is trained and tested on."""
        return list(dict.fromkeys([self.trained.dataset, self.settings.dataset]))


@dataclass(frozen=True)
class Study:
    name: str
    settings: StudySettings
    runs: list[Run]  # a run that was asked for under two labels is here twice
    pin_code: str | None = None
    skipped: list[str] = field(default_factory=list)  # datasets that are neither at hand nor recorded

    @property
    def paper(self) -> DeclaredPaper:
        return declared_paper(self.settings.paper)

    @cached_property
    def protocol(self) -> Protocol:
        """Of the paired differences and summary.json. By default, one that each method has a score under."""
        needed = any(run.settings.head.transductive for run in self.runs)
        return self.settings.protocol or ("transductive" if needed else self.paper.protocol)

    @property
    def results(self) -> Path:
        return RESULTS / self.name

    @property
    def figures(self) -> Path:
        return FIGURES / self.name

    @property
    def records(self) -> Path:
        return self.results / "records"

    def record_file(self, run: Run) -> Path:
        return self.records / f"{run.name}.json"


def plan(params: Params, name: str | None = None) -> Study:
    name = name or params.study
    study = choose(params.studies, name, "study")
    labelled: dict[Request, set[Report]] = {}
    measured: dict[tuple[Settings, Settings], set[str]] = {}
    needs = GENERAL_REPORTS | declared_paper(study.paper).reports
    for request in requests(params, study):
        key = request._replace(reports=frozenset(), stated=frozenset())
        labelled.setdefault(key, set()).update(request.reports)
        wanted = measured.setdefault((request.settings, request.trained), set())
        wanted.update(name for report in request.reports for name in needs.get(report, ()))
        wanted.update(request.reports & {"steps"}, ["validation"] if request.swept else [])
    if study.baseline:
        choose({each.settings.method: each for each in labelled}, study.baseline, f"baseline for {name}")
    _refuse_missing_validation(params, name, labelled)

    datasets = {settings.dataset for pair in measured for settings in pair}
    data = {dataset: _data_identity(params, dataset) for dataset in datasets}
    runs: dict[Request, Run] = {}
    for request in sorted(labelled, key=lambda request: request.trained.train.start_from is not None):
        settings, trained = request.settings, request.trained
        parents = _parents(trained, list(runs.values())) if trained.train.start_from else []
        spec = _test_spec(settings, measured[settings, trained], study).testing(trained, settings)
        runs[request] = Run(
            settings=settings,
            trained=trained,
            options=request.options,
            reports=frozenset(labelled[request]),
            test_spec=spec,
            identity=digest(
                training_settings(trained),
                raised(training_versions(trained)),
                data[trained.dataset],
                sorted({parent.identity for parent in parents}),
            ),
            test_identity=digest(changed_code(settings), data[settings.dataset]) if spec.changes else "",
            parents=tuple(sorted({parent.name for parent in parents})),
            swept=request.swept,
        )
    return Study(name, study, [runs[key] for key in labelled], params.pin_code)


def changed_code(tested: Settings) -> tuple[object, ...]:
    """Name the code that scores depend on, where a run is tested as something that it was not trained as."""
    return raised(training_versions(tested)), tested.own_code


def _refuse_missing_validation(params: Params, name: str, asked: Iterable[Request]) -> None:
    on_validation = params.studies[name].split == "val"
    for dataset in sorted({each.settings.dataset for each in asked if on_validation or each.swept}):
        own = params.source(dataset)
        if own.test_only if own else not DATASETS[dataset].classes[SPLITS.index("val")]:
            need = "`split: val`" if on_validation else "a sweep"
            raise UserError(f"{name} has {need}, but {dataset} has no validation classes.")


def _data_identity(params: Params, dataset: str) -> object:
    """Give what the settings and the code say of a dataset, without looking at its files."""
    if own := params.source(dataset):
        options = own.model_dump(exclude={"path"}, exclude_none=True)
        return raised(data_versions(["own"])), options, hash_of(own.code)
    return raised(data_versions(DATASETS[dataset].code))


def _parents(settings: Settings, runs: list[Run]) -> list[Run]:
    """Find the runs on `train.start_from` of the same kind, which themselves start from none."""

    def kind(settings: Settings) -> tuple[object, ...]:
        return settings.task.ways, settings.task.shots, settings.seed, settings.backbone.name

    def fits(parent: Settings) -> bool:
        first = 2 if parent.train.supervised else 0  # which serves any ways and shots
        is_named = (parent.dataset, parent.method) == (dataset, method)
        return is_named and kind(parent)[first:] == kind(settings)[first:] and parent.train.iterations > 0

    dataset = settings.train.start_from
    method = settings.train.start_method or settings.method
    # Of the many tests that may share a training, one stands for it.
    by_training = {run.identity: run for run in reversed(runs) if fits(run.trained) and not run.parents}
    if by_training:
        return list(by_training.values())
    described = "{}-way {}-shot run with seed {} and {}".format(*kind(settings))
    raise UserError(
        f"train.start_from is {dataset}, but the study trains no {described} of {method} on it. "
        "Add one or, to start from another method, name it in train.start_method."
    )


def _test_spec(settings: Settings, asked: set[str], study: StudySettings) -> EvaluationSpec:
    """`asked` has the measurements that its reports need, and "steps" if they need each count of steps."""
    steps = [settings.steps]
    if "steps" in asked and settings.steps and not study.retrain:
        steps += range(1, settings.test.max_steps + 1)

    wanted = {*study.measure, *declared_paper(study.paper).measure, *asked} - {"steps"}
    if study.split == "test":  # those are its plain scores
        wanted.discard("final")
    return EvaluationSpec(
        split=study.split,
        episodes=settings.test.episodes,
        steps=tuple(steps),
        views=settings.backbone.views,
        measurements=tuple(name for name in wanted if declared_measurements()[name].applies_to(settings)),
    )
