"""The commands on one dataset or one model."""

__lazy_modules__ = [
    "pc",
    "pc.cli.labelling",
    "pc.config.layers",
    "pc.config.params",
    "pc.data.opening",
    "pc.runs.metadata",
    "tabulate",
]

import json
import re
from pathlib import Path
from typing import Annotated

import typer
from tabulate import tabulate
from typer import Argument, Option

from pc import api
from pc.cli.labelling import label_images
from pc.cli.options import DATASET, Assignments, DeviceOption, MethodOption, ViewsOption, names_in
from pc.config.layers import parse_assignments
from pc.config.params import load_params
from pc.data.opening import open_dataset, with_dataset
from pc.runs.metadata import RunRecord
from pc.util.errors import UserError


def predict(
    model: Annotated[str, Argument(help="A run folder, drawings, or a backbone such as dinov2-small.")],
    images: Annotated[list[Path], Argument(help="The images to label, or folders of them.", readable=False)],
    support: Annotated[
        list[Path],
        Option(help="A folder with a sub-folder for each class, or a CSV file. Repeat it to add more."),
    ],
    out: Annotated[Path | None, Option(help="The CSV file of labels. Default: standard output.")] = None,
    html: Annotated[Path | None, Option(help="Also write a contact sheet, least certain first.")] = None,
    path_column: Annotated[
        str | None, Option(help="The CSV file's column of images, by name or number. Default: found.")
    ] = None,
    label_column: Annotated[str | None, Option(help="Its column of labels, likewise.")] = None,
    method: MethodOption = None,
    views: ViewsOption = None,
    device: DeviceOption = None,
) -> None:
    """Label images from a few examples of each class."""
    label_images(
        model,
        support,
        images,
        out,
        sheet=html,
        device=device,
        path_column=path_column,
        label_column=label_column,
        method=method,
        views=views,
    )


def prepare(
    dataset: Annotated[str, Argument(help=DATASET, autocompletion=names_in("datasets"))],
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="For a path, such as source.size=64.")
    ] = None,
) -> None:
    """Download or read a dataset, and decode it once."""
    layer = parse_assignments(assignments or [])
    if others := layer.keys() - {"source"}:
        raise UserError(f"Only `source` settings apply to preparing, not `{others.pop()}`.")
    name, params = with_dataset(load_params(), dataset, layer.get("source"))
    manifest = open_dataset(params, name).manifest
    images = sum(member.count for member in manifest.classes)
    print(f"{dataset}: {images:,} images in {len(manifest.classes):,} classes ({manifest.data.note}).")


def train(
    dataset: Annotated[str, Option(help=DATASET, autocompletion=names_in("datasets"))],
    method: Annotated[
        str, Option(help="Such as protonet, maml or protocontext_head.", autocompletion=names_in("methods"))
    ],
    out: Annotated[Path, Option(help="The run folder.", file_okay=False)],
    ways: Annotated[int | None, Option(help="Classes in a task.")] = None,
    shots: Annotated[int | None, Option(help="Labelled images of each class.")] = None,
    steps: Annotated[int | None, Option(help="Inner steps.")] = None,
    iterations: Annotated[int | None, Option(help="Batches to train on.")] = None,
    seed: Annotated[int, Option(help="Of the first weights and the training episodes.")] = 0,
    backbone: Annotated[
        str | None,
        Option(help="Such as efficientnet-b0. Default: conv4.", autocompletion=names_in("backbones")),
    ] = None,
    variant: Annotated[
        list[str] | None,
        Option(help="From params.yaml, such as frozen or kl.", autocompletion=names_in("variants")),
    ] = None,
    start_from: Annotated[Path | None, Option(help="A run folder, whose weights it starts with.")] = None,
    assignments: Assignments = None,
    device: DeviceOption = None,
) -> None:
    """Train one model, or resume it. Unstated settings come from params.yaml."""
    record = api.train(
        dataset,
        method,
        out,
        ways=ways,
        shots=shots,
        steps=steps,
        iterations=iterations,
        seed=seed,
        backbone=backbone,
        variants=variant or (),
        start_from=start_from,
        settings=parse_assignments(assignments or []),
        device=device,
    )
    print(f"{out} is finished, with the weights of batch {record.best_iterations[0]:,}.")


def evaluate(
    run: Annotated[Path, Argument(help="A run folder.")],
    episodes: Annotated[int | None, Option(help="Default: the run's test.episodes.")] = None,
    steps: Annotated[
        str | None, Option(help="Inner steps, as 3, 1-10 or 0,1,5. Default: as trained.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the rows of metrics.csv as JSON.")] = False,
    dataset: Annotated[
        str | None,
        Option(
            help="Another dataset, by name or path. Default: its own.", autocompletion=names_in("datasets")
        ),
    ] = None,
    ways: Annotated[int | None, Option(help="Classes in a task. Default: as trained.")] = None,
    shots: Annotated[int | None, Option(help="Labelled images of each class. Default: as trained.")] = None,
    method: MethodOption = None,
    unbalanced: Annotated[
        bool, Option("--unbalanced", help="Also score tasks with unequal numbers of queries.")
    ] = False,
    views: ViewsOption = None,
    device: DeviceOption = None,
) -> None:
    """Score a run on the test classes, with 95% intervals."""
    counts = None if steps is None else _step_counts(steps)
    scores = api.evaluate(
        run,
        episodes=episodes,
        steps=counts,
        dataset=dataset,
        ways=ways,
        shots=shots,
        method=method,
        unbalanced=unbalanced,
        views=views,
        device=device,
    )
    if as_json:
        print(json.dumps([score.model_dump() for score in scores], indent=2))
        return
    first, record = scores[0], RunRecord.of(run)
    note = f" ({record.data.note})" if first.dataset == record.settings.dataset else ""
    label = " ".join([first.method, *filter(None, first.variant.split("+"))])
    task = f"{first.ways}-way {first.shots}-shot, {first.episodes} test episodes"
    print(f"{label} on {first.dataset}{note}, {task}")
    rows = [
        (
            each.steps,
            each.protocol if each.variant == first.variant else "unbalanced",
            each.accuracy,
            each.ci95,
        )
        for each in scores
    ]
    print(tabulate(rows, ("steps", "protocol", "accuracy", "ci95"), floatfmt=".2f"))


def _step_counts(text: str) -> tuple[int, ...]:
    counts: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,4})(?:\s*[-–]\s*(\d{1,4}))?\s*", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise typer.BadParameter(f"'{text}' is not of the form 3, 1-10 or 0,1,5", param_hint="--steps")
        counts.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return tuple(counts)
