"""One quantity, measured on each seed of an experiment and summarised over them."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pc.config.settings import Protocol
from pc.report.runs import Case, Result, Runs
from pc.runs.scores import Check, Score, half_width
from pc.study.plan import Study


class Statistic(NamedTuple):
    kind: Literal["mean", "median", "deviation"]  # the deviation is the population's
    decimals: int
    spread_decimals: int = 2


MEAN = Statistic("mean", decimals=2)
MEDIAN = Statistic("median", decimals=1)
PERCENT = Statistic("mean", decimals=1, spread_decimals=1)


@dataclass(frozen=True)
class Measurement:
    runs: Runs
    statistic: Statistic
    by_seed: dict[int, float]  # finished seeds only
    episode_ci95: float | None = None  # half-width of one seed's interval over episodes, averaged

    @property
    def value(self) -> float | None:
        values = list(self.by_seed.values())
        if self.statistic.kind == "deviation":
            return statistics.pstdev(values) if len(values) > 1 else None
        centre = statistics.median if self.statistic.kind == "median" else statistics.fmean
        return centre(values) if values else None

    @property
    def deviation(self) -> float | None:
        """The sample deviation over seeds."""
        return statistics.stdev(self.by_seed.values()) if len(self.by_seed) > 1 else None

    @property
    def spread(self) -> float | None:
        """What follows the ± sign."""
        return self.deviation if len(self.by_seed) > 1 else self.episode_ci95


def measure(runs: Runs, statistic: Statistic, read: Callable[[Result], float]) -> Measurement:
    return Measurement(runs, statistic, runs.by_seed(read))


def accuracy(
    runs: Runs,
    statistic: Statistic,
    protocol: Protocol = "transductive",
    steps: int | None = None,
    random_head: bool = False,
) -> Measurement:
    runs = runs.scored_under(protocol)
    return scored(runs, statistic, lambda result: result.score(protocol, steps, random_head))


def scored(runs: Runs, statistic: Statistic, read: Callable[[Result], Score]) -> Measurement:
    scores = runs.by_seed(read)
    ci95 = statistics.fmean(score.ci95 for score in scores.values()) if scores else None
    return Measurement(runs, statistic, {seed: score.accuracy for seed, score in scores.items()}, ci95)


def audited(runs: Runs, statistic: Statistic, check: Check) -> Measurement:
    means = measure(runs, statistic, lambda result: statistics.fmean(result.audited(check)))
    # The exact arithmetic of `statistics` is slow on floats, and only a lone seed shows this.
    alone = len(means.by_seed) == 1
    return replace(means, episode_ci95=half_width(runs.finished[0].audited(check))) if alone else means


def accuracy_by_steps(study: Study, runs: Runs, statistic: Statistic) -> dict[Case, dict[int, Measurement]]:
    """Measure accuracy at each count of inner steps: along one trajectory, or of a model for each count."""
    curves: dict[Case, dict[int, Measurement]] = {}
    adapting = runs.shown_in("steps").where(lambda run: run.settings.steps > 0)
    for case, seeds in adapting.by(Case.of).items():
        if study.settings.retrain:
            case = case._replace(model=case.model._replace(steps=None))
        for steps in seeds.planned[0].test_spec.steps:
            curves.setdefault(case, {})[steps] = accuracy(seeds, statistic, steps=steps)
    return curves


def how_steps_vary(study: Study) -> str:
    if study.settings.retrain:
        return "A model was trained for each count of steps (retrain), which is how we read the paper."
    return (
        "Each model was trained once, with one step unless labelled, and scored along one trajectory. "
        "That is not comparable with the paper, which seems to train a model for each count (retrain)."
    )
