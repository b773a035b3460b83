"""Making a study's report, and knowing whether it is the one that its records and today's code give."""

# So that a dry run imports no plotting library.
__lazy_modules__ = ["pc.papers.lookup", "pc.report.build"]

from collections.abc import Iterable
from pathlib import Path

from pc.data.checksums import file_checksum
from pc.papers.lookup import report_of
from pc.report.build import write_report
from pc.runs.paths import SCRATCH
from pc.study.jobs import ReportJob
from pc.study.plan import Study
from pc.study.results import read_records, unfinished_histories, write_records
from pc.util.files import write_atomically
from pc.util.hashing import digest
from pc.util.paths import PACKAGE

RECEIPTS = SCRATCH / "reports"
_REPORT_CODE = ("report/**/*", "papers/**/*", "runs/metrics.py", "runs/scores.py", "util/spreadsheet.py")


def report(job: ReportJob) -> None:
    write_records(job.study, job.runs)
    records = read_records(job.study, job.sources)
    write_report(job.study, records, report_of(job.study.settings.paper), unfinished_histories(job.runs))


def receipt_of(job: ReportJob) -> Path:
    """Name the report job's one output by what it is asked to make, and the code that makes it."""
    code = (path for pattern in _REPORT_CODE for path in PACKAGE.glob(pattern))
    source = _content(path for path in code if path.suffix != ".pyc")
    study = job.study
    runs = [
        (run.name, run.identity, run.options, sorted(run.reports), run.test_spec.model_dump())
        for run in study.runs
    ]
    scores = [local.scores.as_posix() for local in job.runs]
    keys = [source.key for source in job.sources.values()]
    asked = (study.settings.model_dump(), study.skipped, study.pin_code, runs, scores, keys)
    return RECEIPTS / f"{study.name}-{digest(asked, source)}.receipt"


def sign(receipt: Path, job: ReportJob) -> None:
    """Note what the report's files and the scores behind them hold. Earlier receipts no longer apply."""
    for old in RECEIPTS.glob(f"{job.study.name}-??????????.*"):
        if old.stem != receipt.stem:
            old.unlink()
    write_atomically(receipt, _state(job))


def withdraw_if_stale(receipt: Path, job: ReportJob) -> None:
    """Delete a stale receipt, so that the report job runs. Go by content: git and DVC set any timestamps."""
    if receipt.exists() and receipt.read_text() != _state(job):
        receipt.unlink()


def made_files(study: Study) -> list[Path]:
    return sorted(path for folder in (study.results, study.figures) for path in folder.rglob("[!.]*"))


def _state(job: ReportJob) -> str:
    return digest(_content(local.scores for local in job.runs), _content(made_files(job.study)))


def _content(paths: Iterable[Path]) -> list[tuple[str, str]]:
    return [(path.name, file_checksum(path, "sha256")) for path in sorted(paths) if path.is_file()]
