"""The commands on a project and its studies."""

__lazy_modules__ = [
    "pc.cli.overview",
    "pc.config.params",
    "pc.config.shipped",
    "pc.study",
    "pc.study.jobs",
    "pc.study.local",
    "pc.study.plan",
    "pc.study.results",
    "pc.workflow",
]

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pc.cli.options import DeviceOption, StudyName
from pc.cli.overview import overview
from pc.config.params import Params, load_params
from pc.config.shipped import shipped_text
from pc.study import cleaning, status
from pc.study.jobs import ReportJob
from pc.study.local import LocalStudy, locate
from pc.study.plan import plan as plan_study
from pc.study.results import read_records, unfinished_histories
from pc.util.errors import UserError
from pc.workflow import dispatch, project, reports


def init(folder: Annotated[Path, Argument(help="It may exist. No file in it is overwritten.")]) -> None:
    """Make a project folder for Snakemake and DVC."""
    project.create(folder)
    print(f"Made {folder}. In it, `snakemake all` or `dvc repro` runs the study that params.yaml names.")


def defaults() -> None:
    """Print the shipped settings, which params.yaml is laid over."""
    print(shipped_text(), end="")


def plan(name: StudyName = None, device: DeviceOption = None) -> None:
    """List a study's runs, their state, and what the rest will cost."""
    params = load_params(device=device)
    print(overview(_study(params, name), params.device))


def report(
    name: StudyName = None,
    complete: Annotated[bool, Option("--complete", help="Fail unless every run is finished.")] = False,
) -> None:
    """Make a study's report from its records. It needs no data and trains nothing."""
    here = _study(load_params(), name, need_data=False)
    study = here.plan
    recorded = read_records(here.plan, here.sources).keys()
    unrecorded = [local for name, local in here.runs.items() if name not in recorded]
    planned = {run.name for run in study.runs}
    missing = len(planned) - len(recorded) - sum(local.finished for local in unrecorded)
    has_nothing = missing == len(planned) and not unfinished_histories(unrecorded)
    if has_nothing or (missing and complete):
        raise UserError(
            f"{missing} of the {len(planned)} runs are not finished with today's settings and code, "
            f"so {study.results} is left as it is. Run the study first."
        )
    reports.report(ReportJob(study=study, sources=here.sources, runs=unrecorded))
    print(f"Wrote {study.results / 'report.html'}, its tables, and {study.figures}.")


def clean(delete: Annotated[bool, Option("--delete", help="Delete them for good.")] = False) -> None:
    """List the stored runs, records and features that no study in params.yaml needs."""
    unneeded = cleaning.unneeded(load_params())
    for each in unneeded:
        print(f"{each.name}: {each.reason}")
        if delete:
            each.delete()
    counts = {"runs": 0} | Counter(each.kind for each in unneeded)
    total = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    hint = " `pc clean --delete` deletes them." if unneeded else ""
    print(f"Deleted {total}." if delete else f"{total} are not needed.{hint}")


def job(kind: str, file: Path) -> None:
    """Do one job of the workflow: weights, fetch, prepare, run or report."""
    dispatch.do_job(kind, file)


def _study(params: Params, name: str | None, need_data: bool = True) -> LocalStudy:
    study = locate(params, plan_study(params, name), need_data)
    print(status.banner(study, params), flush=True)
    return study
