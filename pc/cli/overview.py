"""The text of `pc plan`."""

# So that a finished study is shown at once.
__lazy_modules__ = ["pc.training", "torch"]

import os
from collections import Counter
from pathlib import Path

import torch
from rich.filesize import decimal
from tabulate import tabulate

from pc.config.params import Device
from pc.study.local import LocalRun, LocalStudy
from pc.study.results import read_records
from pc.study.status import State, older_code, state_of
from pc.training import cost, provenance
from pc.util.progress import duration


def overview(study: LocalStudy, device: Device) -> str:
    runs = list(study.runs.values())
    recorded = read_records(study.plan, study.sources)
    states = [state_of(run) for run in runs]
    left = [run for run, (state, _) in zip(runs, states, strict=True) if state != "done"]
    seconds, cost = _cost(study, left, device) if left else ({}, "Nothing is left to do.")
    rows = [
        (
            state,
            run.name,
            "+".join(run.run.options),
            duration(seconds[run.scores]) if run.scores in seconds else "",
            detail or ("has a record" if state != "done" and run.run.name in recorded else ""),
        )
        for run, (state, detail) in zip(runs, states, strict=True)
    ]
    # What needs attention comes last, next to the prompt.
    order: list[State] = ["done", "waiting", "running", "failed"]
    rows.sort(key=lambda row: order.index(row[0]))
    counts = Counter(state for state, _ in states)
    lines = [
        tabulate(rows, ("state", "run", "variant", "cost", ""), disable_numparse=bool(rows)),
        "",
        ", ".join(f"{counts[state]} {state}" for state in order) + ".",
        cost,
    ]
    for code, count in older_code(study).items():
        lines.append(
            f"Older code made {count} of these runs. `pin_code: {code}` in params.yaml uses them again."
        )
    return "\n".join(lines)


def _cost(study: LocalStudy, runs: list[LocalRun], wanted: Device) -> tuple[dict[Path, float], str]:
    # Not `choose_device`: a login node has no GPU, whatever the jobs will have.
    device = torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")
    torch.set_num_threads(1)  # as in the workflow
    seconds: dict[Path, float] = {}
    counted: set[str] = set()
    disk = 0
    for local in runs:
        source = study.sources[local.run.trained.dataset]
        trained = local.trained or local.name in counted  # runs may share a training
        counted.add(local.name)
        seconds[local.scores] = cost.run_seconds(
            local.run.settings, local.run.test_spec, trained, source, device
        )
        if not trained:
            disk += cost.model_bytes(local.run.trained, source.shape)
    data = sum(source.disk_bytes for source in study.sources.values())
    if device.type == "cuda":
        workers, worker = torch.cuda.device_count(), "GPU"
    else:
        workers, worker = os.cpu_count() or 1, "core"
    plural = "s" if workers > 1 else ""
    total = sum(seconds.values())
    side_by_side = max(total / workers, *seconds.values())
    return seconds, (
        f"The rest will take about {duration(total)} ({provenance.hardware(device)}), or "
        f"{duration(side_by_side)} on this machine's {workers} {worker}{plural}. "
        f"It needs about {decimal(data)} of disk for data and {decimal(disk)} for runs."
    )
