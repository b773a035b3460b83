"""The `pc` command. Each command imports what it needs, so that `--help` and planning stay quick."""

import json
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import ValidationError
from typer import Argument, Option

from pc.errors import Stopped, UserError, describe
from pc.signals import stopping_at_once

if TYPE_CHECKING:
    from pc.config import Params
    from pc.data.store import Store
    from pc.plan import Study

app = typer.Typer(
    help="Few-shot image classification. Settings come from params.yaml in the current folder, if any.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


StudyName = Annotated[str | None, Argument(help="Default: `study` in params.yaml.", metavar="[STUDY]")]
DeviceOption = Annotated[DeviceName | None, Option(help="Default: `device` in params.yaml.")]


@app.command()
def plan(name: StudyName = None, device: DeviceOption = None) -> None:
    """List a study's runs, their state, and what the rest will cost."""
    from pc.overview import overview

    params = _params(device)
    print(overview(_study(params, name), params.device))


@app.command()
def prepare(dataset: str) -> None:
    """Download a dataset, or read it from PC_DATA, and decode it once."""
    manifest = _store(_params(), dataset).manifest
    images = sum(member.count for member in manifest.classes)
    print(f"{dataset}: {images:,} images in {len(manifest.classes):,} classes ({manifest.data.note}).")


@app.command()
def train(
    dataset: Annotated[str, Option(help="Such as glyphs or omniglot.")],
    method: Annotated[str, Option(help="Such as protonet, maml or protocontext_head.")],
    out: Annotated[Path, Option(help="The run folder.", file_okay=False)],
    ways: Annotated[int | None, Option(help="Classes in a task.")] = None,
    shots: Annotated[int | None, Option(help="Labelled images of each class.")] = None,
    steps: Annotated[int | None, Option(help="Inner steps.")] = None,
    iterations: Annotated[int | None, Option(help="Batches to train on.")] = None,
    seed: int = 0,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any setting, such as train.val_episodes=10."),
    ] = None,
    device: DeviceOption = None,
) -> None:
    """Train one model. Unstated settings are the paper's; the same command again resumes."""
    from pc.config import parse_assignments

    params = _params(device)
    flags = {"task.ways": ways, "task.shots": shots, "inner.steps": steps, "train.iterations": iterations}
    stated = [f"{key}={value}" for key, value in flags.items() if value is not None]
    layer = parse_assignments([*(assignments or []), *stated])
    settings = params.settings(dataset, method, layer, seed=seed)
    for part in layer:
        if getattr(settings, part) is None:
            print(f"{method} has no `{part}` part, so those settings do not apply.", file=sys.stderr)

    from pc.engine import devices, training

    chosen = devices.choose_device(params.device)
    record = training.train(settings, _store(params, dataset), out, chosen, params.options(settings))
    print(f"{out} is finished, with the weights of batch {record.best_iterations[0]:,}.")


@app.command()
def evaluate(
    run: Annotated[Path, Argument(help="A run folder.")],
    episodes: Annotated[int | None, Option(help="Default: the run's test.episodes.")] = None,
    steps: Annotated[
        str | None, Option(help="Inner steps, as 3, 1-10 or 0,1,5. Default: as trained.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the rows of metrics.csv as JSON.")] = False,
    device: DeviceOption = None,
) -> None:
    """Score a run on the test classes, under both protocols, with 95% intervals."""
    from tabulate import tabulate

    from pc.records import Exam, RunRecord, metrics_rows

    params, record = _params(device), RunRecord.of(run)
    settings = record.settings
    exam = Exam(
        episodes=settings.test.episodes if episodes is None else episodes,
        steps=(settings.steps,) if steps is None else _step_counts(steps),
    )

    from pc.engine import devices, testing

    store = _store(params, settings.dataset, record.data.key)
    evaluation = testing.examine(run, store, exam, devices.choose_device(params.device))
    rows = [row.model_dump() for row in metrics_rows(settings, record.options, evaluation, run)]
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        task = f"{settings.task.ways}-way {settings.task.shots}-shot, {exam.episodes} test episodes"
        label = " ".join([settings.method, *record.options])
        print(f"{label} on {settings.dataset} ({record.data.note}), {task}")
        shown = ("steps", "protocol", "accuracy", "ci95")
        print(tabulate([[row[column] for column in shown] for row in rows], shown, floatfmt=".2f"))


@app.command()
def report(
    name: StudyName = None,
    complete: Annotated[bool, Option("--complete", help="Fail unless every run is finished.")] = False,
) -> None:
    """Make a study's tables, figures and page from the runs that are finished."""
    from pc import reporting

    study = _study(_params(), name)
    missing = sum(not run.evaluation.exists() for run in study.runs)
    if missing == len(study.runs) or (missing and complete):
        raise UserError(
            f"{missing} of the {len(study.runs)} runs are not finished with today's settings and code, "
            f"so {study.results} is left as it is. Run the study first."
        )
    reporting.report(study)
    print(f"Wrote {study.results / 'report.html'}, its tables, and {study.figures}.")


@app.command()
def clean(delete: Annotated[bool, Option("--delete", help="Delete them for good.")] = False) -> None:
    """List the stored runs that no study in params.yaml needs."""
    from pc.status import remove_run, unneeded_runs

    unneeded = unneeded_runs(_params())
    for name, reason in unneeded.items():
        print(f"{name}: {reason}")
        if delete:
            remove_run(name)
    hint = " `pc clean --delete` deletes them." if unneeded else ""
    print(f"Deleted {len(unneeded)} runs." if delete else f"{len(unneeded)} runs are not needed.{hint}")


@app.command(hidden=True)
def job(kind: str, file: Path) -> None:
    """Do one job of the workflow: fetch, prepare or run."""
    from pc.jobs import DataJob, RunJob

    if kind == "fetch":
        DataJob.read(file).source.fetch()
    elif kind == "prepare":
        DataJob.read(file).source.prepare()
    else:
        from pc.engine.job import run_job

        run_job(RunJob.read(file))


def _params(device: DeviceName | None = None) -> "Params":
    from pc.config import load_params

    return load_params(overrides={"device": device.value} if device else {})


def _study(params: "Params", name: str | None) -> "Study":
    from pc import jobs, plan, status

    jobs.restore_runs()
    study = plan.plan(params, name)
    print(status.banner(study, params), flush=True)
    return study


def _store(params: "Params", dataset: str, key: str | None = None) -> "Store":
    """The prepared copy with that key if it is there, or else the copy at hand."""
    from pc.data.catalog import locate
    from pc.data.paths import MANIFEST_FILE, PREPARED
    from pc.data.store import open_store

    if key and (folder := PREPARED / f"{dataset}-{key}").joinpath(MANIFEST_FILE).exists():
        return open_store(folder)
    source = locate(dataset, params.data)
    source.fetch()
    source.prepare()
    return open_store(source.folder)


def _step_counts(text: str) -> tuple[int, ...]:
    counts: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,4})(?:\s*[-–]\s*(\d{1,4}))?\s*", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise typer.BadParameter(f"'{text}' is not of the form 3, 1-10 or 0,1,5", param_hint="--steps")
        counts.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(counts)


def main() -> None:
    try:
        with stopping_at_once():
            app(prog_name="pc")
    except Stopped as stop:
        print("Stopped. The same command goes on from what was saved.", file=sys.stderr)
        sys.exit(128 + stop.signal)
    except ValidationError as error:
        sys.exit(f"Error: {describe(error)}")
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
