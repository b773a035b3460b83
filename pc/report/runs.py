"""A study's runs, with the records of those that are finished."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pc.config.params import Report
from pc.config.settings import Protocol
from pc.runs.metadata import DataRecord, Epoch, RunRecord
from pc.runs.record import Record
from pc.runs.scores import Check, Evaluation, Score, score_name
from pc.study.plan import Run, Study
from pc.util.errors import UserError


class Model(NamedTuple):
    """What a row of a table or a line of a figure stands for."""

    method: str
    options: tuple[str, ...]
    steps: int | None  # in training; None where it needs no mention
    own: bool = False  # whether it is the user's code, whatever its name

    def without(self, *options: str) -> "Model":
        return self._replace(options=tuple(option for option in self.options if option not in options))


class Case(NamedTuple):
    """What the seeds of one experiment share."""

    dataset: str
    shots: int
    model: Model
    ways: int

    @classmethod
    def of(cls, run: Run, usual_steps: int = 1) -> "Case":
        settings = run.settings
        steps = settings.steps if settings.inner and settings.steps != usual_steps else None
        model = Model(settings.method, run.options, steps, own=bool(settings.head.code))
        return cls(settings.dataset, settings.task.shots, model, settings.task.ways)


class NoScore(Exception):
    """The model has no such measurement: it overflowed, or the protocol does not suit it."""


@dataclass(frozen=True)
class Result:
    """A finished run."""

    run: Run
    record: RunRecord
    evaluation: Evaluation
    history: list[Epoch]
    folder: str  # its name under runs/, where it was trained
    pinned: bool  # whether older code trained it

    @property
    def validation(self) -> float:
        return self.record.validation(self.history)

    @property
    def data(self) -> DataRecord:
        """That it was tested on."""
        return self.evaluation.data or self.record.data

    @property
    def copies(self) -> dict[str, DataRecord]:
        """Of the datasets that it was trained and tested on."""
        return {self.run.trained.dataset: self.record.data, self.run.settings.dataset: self.data}

    def score(
        self, protocol: Protocol = "transductive", steps: int | None = None, random_head: bool = False
    ) -> Score:
        """Give the score after `steps` inner steps, by default as many as in training."""
        steps = self.run.settings.steps if steps is None else steps
        if protocol not in self.run.settings.protocols:
            raise NoScore(protocol)
        for score in self.evaluation.scores:
            if (score.protocol, score.steps, score.random_head) == (protocol, steps, random_head):
                return score
        raise self.lacks(score_name(steps, protocol, random_head))

    def final_score(self) -> Score:
        """Give the score on test classes: the inductive one, if the method has one."""
        for score in self.evaluation.final_scores:
            if score.protocol == self.run.settings.protocols[-1]:
                return score
        raise self.lacks("scores on test classes")

    def audited(self, check: Check) -> list[float]:
        if check not in self.evaluation.audit:
            raise self.lacks(check)
        return self.evaluation.audit[check]

    def lacks(self, what: str) -> Exception:
        if what in self.evaluation.not_finite:
            return NoScore(what)
        return UserError(f"The record of {self.run.name} has no {what}. Delete it and run the study again.")


@dataclass(frozen=True)
class Runs:
    """Some of a study's runs. Those that are planned and not finished are missing."""

    planned: list[Run] = field(default_factory=list)
    finished: list[Result] = field(default_factory=list)
    unpooled: list[Result] = field(default_factory=list)  # missing too, since they saw other data

    def __bool__(self) -> bool:
        return bool(self.planned)

    @property
    def missing(self) -> int:
        return len(self.planned) - len(self.finished)

    def by_seed[T](self, read: Callable[[Result], T]) -> dict[int, T]:
        """Read each finished run. If one overflowed none counts, since the rest would flatter the model."""
        try:
            return {result.run.settings.seed: read(result) for result in self.finished}
        except NoScore:
            return {}

    def by[K: Hashable](self, key: Callable[[Run], K]) -> dict[K, "Runs"]:
        groups: dict[K, Runs] = {}
        for run in self.planned:
            groups.setdefault(key(run), Runs()).planned.append(run)
        for result in self.finished:
            groups[key(result.run)].finished.append(result)
        for result in self.unpooled:
            groups[key(result.run)].unpooled.append(result)
        return groups

    def by_dataset(self) -> dict[str, "Runs"]:
        return self.by(lambda run: run.settings.dataset)

    def where(self, test: Callable[[Run], bool]) -> "Runs":
        return self.by(test).get(True, Runs())

    def scored_under(self, protocol: Protocol) -> "Runs":
        return self.where(lambda run: protocol in run.settings.protocols)

    def as_trained(self) -> "Runs":
        """Give each training once, under its own settings, however many tests share it."""

        labels: dict[str, tuple[str, ...]] = {}  # of a pretraining: what all its tests' labels share
        for run in self.where(lambda run: run.trained.train.supervised).planned:
            earlier = labels.get(run.identity, run.trained_options)
            labels[run.identity] = tuple(word for word in earlier if word in run.trained_options)

        def training(run: Run) -> Run:
            spec = run.test_spec.model_copy(update=dict.fromkeys(run.test_spec.changes))
            options = labels.get(run.identity, run.trained_options)
            return replace(run, settings=run.trained, options=options, test_spec=spec)

        def results(found: list[Result]) -> list[Result]:
            untested = {"data": None}
            return [
                replace(each, run=training(each.run), evaluation=each.evaluation.model_copy(update=untested))
                for each in found
            ]

        planned = [training(run) for run in self.planned]
        return Runs.union([Runs(planned, results(self.finished), results(self.unpooled))])

    def first_ways(self) -> dict[str, int]:
        """Give the ways of each dataset's first run."""
        return {run.settings.dataset: run.settings.task.ways for run in reversed(self.planned)}

    def shared_options(self) -> list[str]:
        first = self.planned[0].options if self.planned else ()
        return [option for option in first if all(option in run.options for run in self.planned)]

    def shown_in(self, *reports: Report) -> "Runs":
        return self.where(lambda run: not run.reports.isdisjoint(reports))

    @classmethod
    def union(cls, groups: Iterable["Runs"]) -> "Runs":
        def distinct(results: Iterable[Result]) -> list[Result]:
            return list({(result.run.name, result.run.options): result for result in results}.values())

        groups = list(groups)
        planned = {(run.name, run.options): run for group in groups for run in group.planned}
        finished = distinct(result for group in groups for result in group.finished)
        unpooled = distinct(result for group in groups for result in group.unpooled)
        return cls(list(planned.values()), finished, unpooled)


def load_runs(study: Study, records: Mapping[str, Record]) -> Runs:
    """Pair the runs with their records. A dataset's are pooled only if they saw the same copy of it."""
    results = [
        Result(
            run=run,
            record=found.run,
            evaluation=found.evaluation,
            history=found.history,
            folder=found.folder,
            pinned=found.identity != run.identity,
        )
        for run in study.runs
        if (found := records.get(run.name))
    ]
    copies: dict[str, Counter[tuple[bool, str]]] = {}
    for result in {result.run.name: result for result in results}.values():
        for dataset, data in result.copies.items():
            copies.setdefault(dataset, Counter())[data.standard, data.digest] += 1
    chosen = {
        dataset: max(counts, key=lambda copy: (copy[0], counts[copy], copy[1]))[1]
        for dataset, counts in copies.items()
    }
    runs = Runs(study.runs)
    for result in results:
        pooled = all(data.digest == chosen[dataset] for dataset, data in result.copies.items())
        (runs.finished if pooled else runs.unpooled).append(result)
    return runs
