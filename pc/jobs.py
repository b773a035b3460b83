"""What the workflow hands to a job, and where a run lives while it is made.

A run is trained in scratch/ and then copied to runs/. Both copies stay, because DVC deletes from
runs/ whatever it has not recorded.
"""

import sys
from pathlib import Path

from pc.config import Device, Params
from pc.data.paths import SCRATCH
from pc.data.source import Source
from pc.files import write_atomically
from pc.plan import RUNS, Run, Study
from pc.records import HISTORY_FILE, MODEL_FILE, RUN_FILE, Record
from pc.settings import BackboneSettings

JOBS, WORK = SCRATCH / "jobs", SCRATCH / "runs"
PAUSED_FILE = "paused"  # the last job was stopped, and did not fail
_SCORES = "test-*.json"


class DataJob(Record):
    source: Source


class WeightsJob(Record):
    backbone: BackboneSettings


class RunJob(DataJob):
    run: Run
    device: Device
    runs_per_gpu: int


def write_jobs(study: Study, params: Params) -> None:
    """Write out what is left to do, so that later edits to params.yaml do not reach a queued job."""
    for source in study.sources.values():
        DataJob(source=source).write(JOBS / f"{source.folder.name}.json")
    for name, backbone in study.pretrained.items():
        WeightsJob(backbone=backbone).write(JOBS / "weights" / f"{name}.json")
    for run in study.runs:
        file = JOBS / run.evaluation.relative_to(RUNS)
        if not (run.evaluation.exists() and file.exists()):  # Snakemake can be told to rerun a finished job
            source = study.sources[run.settings.dataset]
            RunJob(source=source, run=run, device=params.device, runs_per_gpu=params.runs_per_gpu).write(file)


def restore_runs() -> None:
    """Put back what is missing from runs/ of every finished run."""
    folders = [finished.parent for finished in WORK.glob(f"*/*/{RUN_FILE}")]
    if restored := sum(copy_run(folder, RUNS / folder.relative_to(WORK)) for folder in folders):
        print(
            f"Restored {restored} runs from {WORK}. To train one anew, delete it there too.", file=sys.stderr
        )


def copy_run(source: Path, target: Path, replace: bool = False) -> bool:
    """Copy what the target lacks of a finished run, and say whether that was anything.

    DVC can bring in another training of the same run, which is never mixed with this one. It is
    left alone or, with `replace`, replaced.
    """
    if not (source / RUN_FILE).exists():
        return False
    finished = (target / RUN_FILE).exists()
    same = finished and (target / RUN_FILE).read_bytes() == (source / RUN_FILE).read_bytes()
    if finished and not same and not replace:
        return False
    if not same:
        for stale in (target / RUN_FILE, *target.glob(_SCORES)):
            stale.unlink(missing_ok=True)
    # Each file comes after those that it vouches for.
    names = [MODEL_FILE, HISTORY_FILE, RUN_FILE, *(path.name for path in source.glob(_SCORES))]
    lacking = [name for name in names if not (same and (target / name).exists())]
    for name in lacking:
        write_atomically(target / name, (source / name).read_bytes())
    return bool(lacking)
