"""What the workflow hands to a job. Later edits to params.yaml do not reach a job that is queued."""

from pathlib import Path

from pc.config.params import Device, Params
from pc.config.settings import BackboneSettings
from pc.data.source import Source
from pc.runs.paths import RUNS, SCRATCH
from pc.runs.stored import StoredFile
from pc.runs.versions import Versions, testing_versions, training_versions
from pc.study.local import LocalRun, LocalStudy
from pc.study.plan import Run, Study

JOBS = SCRATCH / "jobs"


class DataJob(StoredFile):
    source: Source


class WeightsJob(StoredFile):
    backbone: BackboneSettings


class RunJob(DataJob):
    test_source: Source
    local: LocalRun
    record: Path
    versions: Versions  # of the code that it was planned with
    device: Device
    runs_per_gpu: int
    tensorboard: bool


class ReportJob(StoredFile):
    study: Study
    sources: dict[str, Source]
    runs: list[LocalRun]  # it first records those that are finished, and draws the others' curves so far


def job_versions(run: Run) -> Versions:
    of_training = training_versions(run.trained) | training_versions(run.settings)
    return of_training | testing_versions(run.test_spec.measurements)


def write_jobs(study: LocalStudy, runs: list[LocalRun], params: Params) -> None:
    for source in study.sources.values():
        DataJob(source=source).write(JOBS / f"{source.folder_name}.json")
    for name, backbone in study.pretrained.items():
        WeightsJob(backbone=backbone).write(JOBS / "weights" / f"{name}.json")
    for local in runs:
        file = JOBS / "runs" / local.scores.relative_to(RUNS)
        if not (local.finished and file.exists()):  # Snakemake can be told to rerun a finished job
            RunJob(
                source=study.sources[local.run.trained.dataset],
                test_source=study.sources[local.run.settings.dataset],
                local=local,
                record=study.plan.record_file(local.run),
                versions=job_versions(local.run),
                device=params.device,
                runs_per_gpu=params.runs_per_gpu,
                tensorboard=params.tensorboard,
            ).write(file)
