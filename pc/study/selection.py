"""The part of a study that this machine is asked to run."""

import re
from collections.abc import Callable

from pc.config.settings import Settings
from pc.study.local import LocalRun, LocalStudy
from pc.study.results import read_records
from pc.util.errors import UserError, unknown

_AXES: tuple[Callable[[Settings], str], ...] = (
    lambda settings: settings.dataset,
    lambda settings: settings.method,
    lambda settings: f"{settings.task.ways}way",
    lambda settings: f"{settings.task.shots}shot",
    lambda settings: f"seed{settings.seed}",
)


def select(study: LocalStudy, only: str = "", skip_recorded: bool = False) -> list[LocalRun]:
    """Choose runs by words such as `protonet,maml,1shot,seed0`. Words of one kind are alternatives."""
    runs = list(study.runs.values())
    words = set(re.split(r"[,\s]+", only)) - {""}
    values = [dict.fromkeys(axis(run.settings) for run in study.plan.runs) for axis in _AXES]
    known = [value for of_axis in values for value in of_axis]
    if strays := sorted(words.difference(known)):
        raise UserError(unknown(f"part of the study {study.plan.name}", strays[0], known))
    for axis, of_axis in zip(_AXES, values, strict=True):
        if wanted := words & of_axis.keys():
            runs = [local for local in runs if axis(local.run.settings) in wanted]
    if words and not runs:
        raise UserError(f"The study {study.plan.name} has no run that is all of: {only}.")
    if skip_recorded:
        recorded = read_records(study.plan, study.sources)
        runs = [local for local in runs if local.run.name not in recorded]
    return runs


def with_parents(study: LocalStudy, runs: list[LocalRun]) -> list[LocalRun]:
    """Add the runs whose weights the untrained ones need."""
    names = {local.run.name for local in runs}
    names |= {parent for local in runs if not local.trained for parent in local.run.parents}
    return [local for name, local in study.runs.items() if name in names]
