"""Where a study's runs stand."""

from collections import Counter
from typing import Literal

from pc.config.params import Params
from pc.runs import store
from pc.runs.identity import is_current, name_prefix, trains_alike
from pc.runs.metadata import PROGRESS_FILE
from pc.runs.paths import RUNS, WORK
from pc.study.local import LocalRun, LocalStudy
from pc.util.locks import in_use

State = Literal["done", "running", "failed", "waiting"]


def banner(study: LocalStudy, params: Params) -> str:
    plan = study.plan
    lines = [
        f"Study {plan.name}: {len({run.name for run in plan.runs})} runs. {plan.settings.description}",
        "For another, use `make run STUDY=name`, `--config study=name` or `study:` in params.yaml: "
        + ", ".join(params.studies),
    ]
    if plan.skipped:
        lines.append(f"Skipped (not at hand, and this study downloads nothing): {', '.join(plan.skipped)}")
    lines += [
        f"Kept but not used, as it started from another method's weights: {RUNS / name}"
        for name in study.passed_over
    ]
    return "\n".join(lines)


def state_of(local: LocalRun) -> tuple[State, str]:
    """Give the state, with a running job's progress or a failed one's log."""
    work = WORK / local.name
    if local.finished:
        return "done", ""
    if in_use(local.testing) or (in_use(work) and not local.trained):
        try:
            folder = local.testing if local.trained else work
            return "running", (folder / PROGRESS_FILE).read_text(encoding="utf-8")
        except FileNotFoundError:
            return "running", "starting"
    if (work / store.PAUSED_FILE).exists():
        return "waiting", "was stopped, and will resume"
    if local.log.exists() and not _last_line(local).startswith("Finished"):
        return "failed", str(local.log)
    return "waiting", ""


def failures(study: LocalStudy, runs: list[LocalRun]) -> str:
    """Name each failed run with its log, and the log's last line, which gives the cause."""
    lines = []
    for local in runs:
        if state_of(local)[0] == "failed":
            lines += [f"Failed: {local.name}", f"  log: {local.log}", f"  {_last_line(local)}"]
    lines += [
        f"Not prepared: {name}. `pc prepare {name}` says why."
        for name in dict.fromkeys(name for local in runs for name in local.run.datasets)
        if not study.sources[name].prepared
    ]
    return "\n".join(lines)


def older_code(study: LocalStudy) -> Counter[str]:
    """Count, for the name of each older code, the study's untrained runs that it has made."""
    untrained: dict[str, list[LocalRun]] = {}
    for local in study.runs.values():
        if not local.trained:
            untrained.setdefault(name_prefix(local.run.trained), []).append(local)
    counts: Counter[str] = Counter()
    for name in store.stored_names():
        alike = untrained.get(name.rpartition("-")[0])
        if alike and store.is_trained(name) and (stored := store.read_stored(name)):
            same_data = stored.data.key == study.sources[stored.settings.dataset].key
            if same_data and not is_current(stored):
                counts[stored.code] += sum(trains_alike(stored, local.run.trained) for local in alike)
    return Counter({code: count for code, count in counts.items() if count})


def _last_line(local: LocalRun) -> str:
    return local.log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
