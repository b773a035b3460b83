"""Choosing among a sweep's candidates, by their accuracy on validation classes."""

from collections.abc import Iterator
from typing import NamedTuple

from pc.config.settings import Protocol
from pc.report.measurements import PERCENT, Measurement, scored
from pc.report.runs import Case, Result, Runs
from pc.runs.scores import Score
from pc.study.plan import Run, Study


class Sweep(NamedTuple):
    case: Case  # without the swept settings
    candidates: dict[tuple[str, ...], Measurement]  # on validation, by their swept settings
    winner: tuple[str, ...] | None  # None until every candidate is finished


def sweeps(study: Study, runs: Runs) -> Iterator[Sweep]:
    for case, group in runs.where(lambda run: bool(run.swept)).by(_shared_case).items():
        candidates = {
            swept: scored(seeds, PERCENT, lambda result: _validation(result, study.protocol))
            for swept, seeds in group.by(lambda run: run.swept).items()
        }
        # Of equals, the first that was listed wins.
        winner = max(candidates, key=lambda swept: candidates[swept].value or 0)
        yield Sweep(case, candidates, None if group.missing else winner)


def without_losers(study: Study, runs: Runs) -> Runs:
    """Keep each sweep's winner. Until there is one, its first candidate stands in, with no scores."""
    found = {sweep.case: sweep for sweep in sweeps(study, runs)}

    def is_shown(run: Run) -> bool:
        if not run.swept:
            return True
        sweep = found[_shared_case(run)]
        return run.swept == (sweep.winner or next(iter(sweep.candidates)))

    shown = runs.where(is_shown)
    decided = [each for each in shown.finished if not each.run.swept or found[_shared_case(each.run)].winner]
    return Runs(shown.planned, decided, shown.unpooled)


def _shared_case(run: Run) -> Case:
    case = Case.of(run)
    model = case.model.without(*run.swept)
    if any(option.startswith("inner.steps=") for option in run.swept):
        model = model._replace(steps=None)
    return case._replace(model=model)


def _validation(result: Result, protocol: Protocol) -> Score:
    protocol = protocol if protocol in result.run.settings.protocols else "transductive"
    for score in result.evaluation.validation_scores:
        if score.protocol == protocol:
            return score
    raise result.lacks("scores on validation classes")
