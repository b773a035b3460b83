"""What the workflow hands to a job, and where a run lives while it is made.

A run is trained in scratch/ and then copied to runs/. Both copies stay, because DVC deletes from
runs/ whatever it has not recorded.
"""

from pathlib import Path

from pc.config import Device, Params
from pc.data.catalog import Source
from pc.files import write_atomically
from pc.plan import RUNS, SCRATCH, Run, Study
from pc.records import HISTORY_FILE, MODEL_FILE, RUN_FILE, Record

JOBS, WORK = SCRATCH / "jobs", SCRATCH / "runs"
PAUSED_FILE = "paused"  # the last job was stopped, and did not fail


class DataJob(Record):
    source: Source


class RunJob(DataJob):
    run: Run
    device: Device
    runs_per_gpu: int


def write_jobs(study: Study, params: Params) -> None:
    """Write out what is left to do, so that later edits to params.yaml do not reach a queued job."""
    for source in study.sources.values():
        DataJob(source=source).write(JOBS / f"{source.folder.name}.json")
    for run in study.runs:
        if not run.evaluation.exists():
            source = study.sources[run.settings.dataset]
            job = RunJob(source=source, run=run, device=params.device, runs_per_gpu=params.runs_per_gpu)
            job.write(JOBS / run.evaluation.relative_to(RUNS))


def restore_runs() -> None:
    """Put back every finished run that is missing from runs/."""
    for finished in WORK.glob(f"*/*/{RUN_FILE}"):
        copy_run(finished.parent, RUNS / finished.parent.relative_to(WORK))


def copy_run(source: Path, target: Path) -> None:
    """Copy what the target lacks. Each file comes after those that it vouches for."""
    for name in (MODEL_FILE, HISTORY_FILE, RUN_FILE, *(path.name for path in source.glob("test-*.json"))):
        if (source / name).exists() and not (target / name).exists():
            write_atomically(target / name, (source / name).read_bytes())
