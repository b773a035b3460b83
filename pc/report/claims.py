"""The ProtoContext paper's claims, each as quantities that must lie on one side of a bound."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pc.plan import Study
from pc.report.measurements import accuracy_by_steps
from pc.report.names import METHODS, count, model_heading
from pc.report.paired import Interval, Sample, deviation_ratio
from pc.report.runs import Case, Runs
from pc.report.tables.results import MEAN

HOLDS, FAILS, OPEN = "holds", "does not hold", "not enough evidence"
SUBJECTS = ("protocontext_head", "protocontext_prototypes")
BASELINES = ("protonet", "maml", "protomaml", "pca")
NEAR_PEAK = 1.0  # points
MOST_ON_QUERIES = 0.1  # of a query's attention


class Condition(NamedTuple):
    quantity: str
    runs: Runs
    interval: Callable[[int], Interval | None]  # given how many conditions the claim has
    bound: float = 0
    above: bool = True
    decimals: int = 1

    def verdict(self, family: int) -> str:
        found = self.interval(family)
        if found is None or found.seeds < 2 or self.runs.missing:
            return OPEN
        side = 1 if self.above else -1
        worst, best = sorted(side * (end - self.bound) for end in (found.low, found.high))
        return HOLDS if worst > 0 else FAILS if best <= 0 else OPEN


def verdict(conditions: list[Condition]) -> str:
    verdicts = {condition.verdict(len(conditions)) for condition in conditions}
    return next(each for each in (FAILS, OPEN, HOLDS) if each in verdicts)


@dataclass(frozen=True)
class Evidence:
    """The runs of one arena, by method, that no variant sets apart."""

    plain: dict[str, Runs]
    curves: dict[str, dict[int, Sample]]  # accuracy by inner steps
    random_heads: dict[Case, Runs]
    one_shot: bool

    @classmethod
    def of(cls, study: Study, runs: Runs) -> "Evidence":
        shared = tuple(runs.shared_options())
        runs = runs.where(lambda run: run.options == shared)
        plain = {
            case.model.method: seeds for case, seeds in runs.by(Case.of).items() if case.model.steps is None
        }
        curves = {
            case.model.method: {steps: Sample.accuracy(at.runs, steps=steps) for steps, at in curve.items()}
            for case, curve in accuracy_by_steps(study, runs, MEAN).items()
            if case.model.steps is None and len(curve) > 1 and 1 in curve
        }
        random_heads = runs.where(lambda run: run.exam.random_head and not run.settings.attention).by(Case.of)
        return cls(plain, curves, random_heads, any(case.shots == 1 for case in runs.by(Case.of)))

    def baselines(self) -> Iterator[tuple[str, Runs]]:
        return ((METHODS[method], self.plain[method]) for method in BASELINES if method in self.plain)


def _better(evidence: Evidence, method: str) -> Iterator[Condition]:
    for name, baseline in evidence.baselines() if evidence.one_shot else ():
        lead = Sample.accuracy(evidence.plain[method]) - Sample.accuracy(baseline)
        yield Condition(f"Lead over {name}", lead.runs, lead.interval)


def _near_peak(evidence: Evidence, method: str) -> Iterator[Condition]:
    curve = evidence.curves.get(method, {})
    for steps in sorted(curve)[1:]:
        gain = curve[steps] - curve[1]
        yield Condition(f"Gain from 1 to {steps} steps", gain.runs, gain.interval, NEAR_PEAK, above=False)


def _overfits_less(evidence: Evidence, method: str) -> Iterator[Condition]:
    def fall(curve: dict[int, Sample]) -> Sample:
        return max(curve.values(), key=lambda sample: np.mean(sample.means or [0])) - curve[max(curve)]

    for baseline in ("maml", "protomaml") if evidence.one_shot else ():
        if {method, baseline} <= evidence.curves.keys():
            extra = fall(evidence.curves[baseline]) - fall(evidence.curves[method])
            last = count(max(evidence.curves[method]), "step")
            yield Condition(
                f"Further fall of {METHODS[baseline]}, peak to {last}", extra.runs, extra.interval
            )


def _tighter(evidence: Evidence, method: str) -> Iterator[Condition]:
    if "protomaml" in evidence.plain:
        wider, own = (Sample.audited(evidence.plain[each], "angle") for each in ("protomaml", method))
        excess = wider - own
        yield Condition("Wider angle of ProtoMAML++", excess.runs, excess.interval, decimals=3)


def _diagonal(evidence: Evidence, method: str) -> Iterator[Condition]:
    own, other = (Sample.audited(evidence.plain[method], check) for check in ("own_class", "other_class"))
    excess = own - other - other
    yield Condition("Weight on its own class, less twice another's", excess.runs, excess.interval, decimals=3)


def _queries_apart(evidence: Evidence, method: str) -> Iterator[Condition]:
    weight = Sample.audited(evidence.plain[method], "other_queries")
    yield Condition("Weight on other queries", weight.runs, weight.interval, MOST_ON_QUERIES, False, 3)


def _steadier(evidence: Evidence, method: str) -> Iterator[Condition]:
    own = Sample.accuracy(evidence.plain[method])
    for name, baseline in evidence.baselines():
        ratio = partial(deviation_ratio, Sample.accuracy(baseline).means, own.means)
        yield Condition(f"Deviation of {name}, as a multiple", Runs.union([own.runs, baseline]), ratio, 1)


OF_PROTOCONTEXT = {
    "Better at 1-shot": _better,
    "Near its peak after one step": _near_peak,
    "Overfits less with more steps": _overfits_less,
    "Tighter classes": _tighter,
    "Diagonal attention": _diagonal,
    "Queries ignore each other": _queries_apart,
    "Lower variance": _steadier,
}
HEAD_MATTERS = "The head's initialisation matters"
CLAIMS = (*OF_PROTOCONTEXT, HEAD_MATTERS)


def claims(evidence: Evidence) -> Iterator[tuple[str, str, list[Condition]]]:
    """Each claim that these runs can test, with the model that it is about."""
    for claim, conditions_of in OF_PROTOCONTEXT.items():
        for method in SUBJECTS:
            if method in evidence.plain and (conditions := list(conditions_of(evidence, method))):
                yield claim, METHODS[method], conditions
    for case, seeds in evidence.random_heads.items():
        loss = Sample.accuracy(seeds) - Sample.accuracy(seeds, random_head=True)
        condition = Condition("Loss from a random head at test time", seeds, loss.interval)
        yield HEAD_MATTERS, model_heading(case.model).text, [condition]
