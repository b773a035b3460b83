"""Where a study stands: its runs' states, and the runs on disk that it does not use."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pc.config import Params
from pc.errors import UserError
from pc.hashing import digest
from pc.jobs import PAUSED_FILE, WORK
from pc.locks import in_use, writing_to
from pc.plan import LOGS, RUNS, Run, Study, expand, run_name, training_code
from pc.records import PROGRESS_FILE, RUN_FILE, START_FILE, RunStart

State = Literal["done", "running", "failed", "waiting"]


def banner(study: Study, params: Params) -> str:
    lines = [
        f"Study {study.name}: {len(study.runs)} runs. {study.settings.description}",
        "For another, use `make run STUDY=name`, `--config study=name` or `study:` in params.yaml: "
        + ", ".join(params.studies),
    ]
    if study.skipped:
        lines.append(f"Skipped (not at hand, and this study downloads nothing): {', '.join(study.skipped)}")
    return "\n".join(lines)


def state_of(run: Run) -> tuple[State, str]:
    """The state, with a running job's progress or a failed one's log."""
    work = WORK / run.name
    if run.evaluation.exists():
        return "done", ""
    if in_use(work):
        try:
            return "running", (work / PROGRESS_FILE).read_text()
        except FileNotFoundError:
            return "running", "starting"
    if (work / PAUSED_FILE).exists():
        return "waiting", "was stopped, and will resume"
    return ("failed", str(run.log)) if run.log.exists() else ("waiting", "")


def failures(study: Study) -> str:
    """Each failed run with its log, and the log's last line, which names the cause."""
    lines = []
    for run in study.runs:
        if state_of(run)[0] == "failed":
            last_line = run.log.read_text(errors="replace").strip().rpartition("\n")[2]
            lines += [f"Failed: {run.name}", f"  log: {run.log}", f"  {last_line}"]
    lines += [
        f"Not prepared: {name}. `pc prepare {name}` says why."
        for name, source in study.sources.items()
        if not source.prepared
    ]
    return "\n".join(lines)


def older_code(study: Study) -> Counter[str]:
    """For each older code hash, how many of the study's untrained runs it has made."""
    untrained = {digest(run.settings.for_training(), run.data_key) for run in study.runs if not run.trained}
    stored = (start for _, start in _stored(RUNS)) if untrained else ()
    return Counter(s.code for s in stored if digest(s.settings.for_training(), s.data.key) in untrained)


def unneeded_runs(params: Params) -> dict[Path, str]:
    """Stored runs that no study asks for, with the reason.

    The data is not compared: a run on another copy is needed again as soon as PC_DATA names that copy.
    """
    wanted = {
        digest(settings.for_training())
        for study in params.studies.values()
        for settings in expand(params, study)
    }
    codes = (training_code(), params.pin_code)
    unneeded = {}
    for name, start in sorted(dict([*_stored(WORK), *_stored(RUNS)]).items()):
        if in_use(WORK / name):
            continue
        if digest(start.settings.for_training()) not in wanted:
            unneeded[name] = "no study has its settings"
        elif start.code not in codes:
            unneeded[name] = f"made by other code ({start.code})"
    return unneeded


def remove_run(name: Path) -> None:
    with writing_to(WORK / name):
        (WORK / name / RUN_FILE).unlink(missing_ok=True)  # first, so that half a run is never restored
        for folder in (RUNS / name, LOGS / name, WORK / name):
            if folder.exists():
                shutil.rmtree(folder)


def _stored(root: Path) -> Iterator[tuple[Path, RunStart]]:
    """The workflow's runs. Folders that a user named, and those that cannot be read, are left alone."""
    for file in (START_FILE, RUN_FILE):
        for path in root.glob(f"*/*/{file}"):
            with suppress(UserError):
                name, start = path.parent.relative_to(root), RunStart.read(path)
                if name == Path(run_name(start.settings, start.data.key, start.code, start.parents)):
                    yield name, start
