"""A study as its runs and their paths. A path is named by all that decides its content."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path

from pc.config import Grid, Params, Report, StudySettings, choose
from pc.data.catalog import source_of
from pc.data.source import Source
from pc.errors import UserError
from pc.hashing import TESTING_CODE, TRAINING_CODE, code_hash, digest
from pc.layers import flatten
from pc.records import RUN_FILE, Exam
from pc.settings import BackboneSettings, Settings

RUNS, LOGS = Path("runs"), Path("logs")
RESULTS, FIGURES = Path("results"), Path("figures")
MAX_RUNS = 100_000


@dataclass(frozen=True)
class Run:
    settings: Settings
    options: tuple[str, ...]  # what sets it apart from its method, such as "unscaled"
    reports: frozenset[Report]  # the tables and figures that show it
    exam: Exam
    data_key: str
    code: str  # hash of the code that trains it
    testing_code: str
    parents: tuple[str, ...] = ()  # names of the runs whose best it starts from

    @cached_property
    def name(self) -> str:
        return run_name(self.settings, self.data_key, self.code, self.parents)

    @property
    def folder(self) -> Path:
        return RUNS / self.name

    @cached_property
    def evaluation(self) -> Path:
        content = digest(self.exam.model_dump(exclude_defaults=True), self.testing_code)
        return self.folder / f"test-{content}.json"

    @property
    def log(self) -> Path:
        return LOGS / self.name / f"{self.evaluation.stem}.log"

    @property
    def trained(self) -> bool:
        return (self.folder / RUN_FILE).exists()


@dataclass(frozen=True)
class Study:
    name: str
    settings: StudySettings
    runs: list[Run]
    sources: dict[str, Source]  # by dataset
    skipped: list[str]  # datasets that are not at hand, in a study that downloads nothing
    code: str  # hash of today's training code; a run with another was kept by `pin_code`

    @property
    def pretrained(self) -> dict[str, BackboneSettings]:
        """By timm's name."""
        return {
            run.settings.backbone.timm: run.settings.backbone
            for run in self.runs
            if run.settings.backbone.timm
        }

    @property
    def results(self) -> Path:
        return RESULTS / self.name

    @property
    def figures(self) -> Path:
        return FIGURES / self.name


def run_name(settings: Settings, data_key: str, code: str, parents: Sequence[str] = ()) -> str:
    label = f"{settings.method}-{settings.task.ways}way-{settings.task.shots}shot-seed{settings.seed}"
    return f"{settings.dataset}/{label}-{digest(settings.for_training(), data_key, code, *parents)}"


def training_code() -> str:
    return "c" + code_hash(*TRAINING_CODE)  # the letter keeps YAML from reading it as a number


def plan(params: Params, name: str | None = None) -> Study:
    name = name or params.study
    study = choose(params.studies, name, "study")
    reports = expand(params, study)
    sources = {dataset: source_of(params, dataset) for dataset in dict.fromkeys(s.dataset for s in reports)}
    skipped = [dataset for dataset, source in sources.items() if not (study.download or source.at_hand)]
    sources = {dataset: source for dataset, source in sources.items() if dataset not in skipped}

    code, testing_code = training_code(), code_hash(*TESTING_CODE)
    runs: list[Run] = []
    for settings in sorted(reports, key=lambda settings: settings.train.start_from is not None):
        if settings.dataset in skipped or settings.train.start_from in skipped:
            continue
        shown_in, parents = reports[settings], _parents(settings, runs)
        exam, options = _exam(settings, shown_in, study), params.options(settings)
        parts = (settings, options, frozenset(shown_in), exam, sources[settings.dataset].key)
        # A pin only finds old runs. What is trained today is named after today's code.
        pinned = Run(*parts, params.pin_code, testing_code, parents) if params.pin_code else None
        runs.append(pinned if pinned and pinned.trained else Run(*parts, code, testing_code, parents))
    _refuse_shared_cells(name, study, runs)
    places = {settings: place for place, settings in enumerate(reports)}
    runs.sort(key=lambda run: places[run.settings])  # parents were planned first
    return Study(name, study, runs, sources, skipped, code)


def expand(params: Params, study: StudySettings) -> dict[Settings, set[Report]]:
    """Each run's settings, once, with the reports that show it."""
    reports: dict[Settings, set[Report]] = {}
    for grid in study.grids.values():
        for settings, shown_in in _expand_grid(params, study, grid):
            reports.setdefault(settings, set()).update(shown_in)
    return reports


def _expand_grid(params: Params, study: StudySettings, grid: Grid) -> Iterator[tuple[Settings, set[Report]]]:
    variants = [choose({"default": {}} | params.variants, name, "variant") for name in grid.variants]
    backbones = [{"backbone": {"name": name}} for name in grid.backbones] or [{}]
    if any("task.shots" in dict(flatten(layer)) for layer in (study.set, grid.set, *variants)):
        raise UserError("A study takes its shots from its `shots:` list, not from task.shots.")
    datasets, shots, seeds = (
        grid.datasets or study.datasets,
        grid.shots or study.shots,
        grid.seeds or study.seeds,
    )
    axes = (datasets, shots, grid.methods, backbones, variants, seeds)
    if prod(len(axis) for axis in axes) > MAX_RUNS:
        raise UserError(f"A grid may have at most {MAX_RUNS:,} runs.")
    for dataset, shot, method, backbone, variant, seed in product(*axes):
        layers = (study.set, grid.set, backbone, variant, {"task": {"shots": shot}})
        settings = params.settings(dataset, method, *layers, seed=seed)
        yield settings, set(grid.reports)
        if study.retrain and "steps" in grid.reports and settings.inner:
            for steps in range(1, settings.test.max_steps + 1):
                yield (
                    params.settings(dataset, method, *layers, {"inner": {"steps": steps}}, seed=seed),
                    {"steps"},
                )


def _parents(settings: Settings, runs: list[Run]) -> tuple[str, ...]:
    """The runs on `train.start_from` with the same ways, shots, seed and backbone, which start from none."""

    def kind(settings: Settings) -> tuple[object, ...]:
        return settings.task.ways, settings.task.shots, settings.seed, settings.backbone.name

    if not (dataset := settings.train.start_from):
        return ()
    alike = (run for run in runs if run.settings.dataset == dataset and kind(run.settings) == kind(settings))
    if names := sorted(run.name for run in alike if run.settings.train.iterations and not run.parents):
        return tuple(names)
    wanted = "{}-way {}-shot run with seed {} and {}".format(*kind(settings))
    raise UserError(f"train.start_from is {dataset}, but the study trains no {wanted} on it.")


def _exam(settings: Settings, reports: set[Report], study: StudySettings) -> Exam:
    steps, first_paper = [settings.steps], study.paper == "protocontext"
    if "steps" in reports and settings.steps and not study.retrain:
        steps += range(1, settings.test.max_steps + 1)
    return Exam(
        split=study.split,
        episodes=settings.test.episodes,
        steps=tuple(steps),
        random_head=first_paper and "table1" in reports and settings.head.start == "learned",
        similarity=first_paper and "table3" in reports,
        attention="attention" in reports and settings.attention is not None,
        audit=True,
        final="final" in reports and study.split == "val",
    )


def _refuse_shared_cells(name: str, study: StudySettings, runs: list[Run]) -> None:
    """Runs that differ in a way that no table shows would be pooled as if they were seeds."""
    cells: dict[object, dict[str, object]] = {}
    for run in runs:
        settings = run.settings
        ways = settings.task.ways if study.paper == "enhanced-protonet" else None  # its tables show them
        cell = (settings.dataset, settings.method, run.options, ways, settings.task.shots, settings.steps)
        others = settings.model_dump(exclude={"seed"})
        if cells.setdefault(cell, others) != others:
            raise UserError(
                f"Study {name} has {settings.method} on {settings.dataset} twice, with different settings "
                "and the same label. Name the difference under `variants:` in params.yaml."
            )
