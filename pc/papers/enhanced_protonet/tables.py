"""The three tables of "Enhancing Prototypical Networks", and ours of frozen backbones."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace

from pc.config.settings import Settings
from pc.report.measurements import PERCENT, accuracy, measure
from pc.report.names import METHODS, Heading, dataset_heading, dataset_name, ways_heading
from pc.report.runs import Case, Result, Runs
from pc.report.tables.layout import Entry, Layout

CAPTION = (
    "Accuracy (%) of the checkpoint that validated best: mean ± sample deviation over seeds. "
    "Each query is classified on its own."
)
DISTANCES = {"euclidean": "Euclidean", "cosine": "cosine", "kl": "KL", "local": "local"}
TUNED = {"none": "", "last_block": "last block", "blocks": "all blocks", "all": "all blocks"}
SEEN_IMAGENET = (
    "The pretrained weights have seen mini-ImageNet's test classes, here and in the paper. "
    "These are not few-shot results on new classes."
)
SEEN_DIGITS = (
    "MNIST is validated on held-back images of its training digits, which says little about new digits."
)
PRETRAINED = (
    "The test classes are new to our training, but pretraining saw images of the same kinds. "
    "Do not compare these with models trained from scratch."
)
_ALPHAS = ("mixup_", "augment.mixup=")  # options that a cell chooses among


def enhanced_layouts(runs: Runs) -> list[Layout]:
    across = _layout("table3", "Table 3. Across domains", runs.shown_in("table3"), transfer_row)
    return [
        _layout("table1", "Table 1. Within a domain", runs.shown_in("table1"), distance_row),
        _layout(
            "table2", "Table 2. Within a domain, on larger images", runs.shown_in("table2"), distance_row
        ),
        replace(across, notes=[*across.notes, *_parents(across.runs, runs)]),
        _frozen_layout(runs.shown_in("frozen")),
    ]


def distance_row(settings: Settings) -> Heading:
    distance = settings.head.distance
    mixup = settings.augment.mixup is not None
    text = f"{DISTANCES[distance]}, mixup" if mixup else DISTANCES[distance]
    return Heading((list(DISTANCES).index(distance), mixup), text)


def transfer_row(settings: Settings) -> Heading:
    tune = settings.backbone.tune
    start = settings.train.start_from
    distance = distance_row(settings)
    fc = bool(settings.head.projection and settings.head.tune_projection)
    layers = [TUNED[tune]] if TUNED[tune] else []
    if fc:
        layers.append("fc" if layers else "fc only")
    origin = f"{dataset_name(start).partition(' (')[0]} weights" if start else "Baseline"
    words = [origin, distance.text]
    if start or tune != "all":
        words.append(" + ".join(layers) or "no layer")
    return Heading((bool(start), list(TUNED).index(tune), fc, distance.order), ", ".join(words))


def _backbone_row(settings: Settings) -> Heading:
    backbone = settings.backbone
    trained = settings.train.iterations > 0
    state = ("fine-tuned" if backbone.timm else "trained") if trained else "frozen"
    text = f"{_backbone(settings)}, {state}"
    return Heading((not trained, backbone.size or 0, backbone.pretrained_on, text), text)


def _layout(name: str, title: str, runs: Runs, row_of: Callable[[Settings], Heading]) -> Layout:
    entries = list(_entries(runs, row_of))
    alphas = []
    for entry in entries:
        seeds = entry.measurement.runs
        alpha = seeds.planned[0].settings.augment.mixup
        if alpha and not seeds.missing:
            alphas.append(f"{alpha:g} for {entry.block.text}, {entry.column.text}")
    notes = [f"Mixup's alpha, chosen on validation: {'; '.join(alphas)}."] if alphas else []
    backbones = sorted({_backbone(run.settings) for run in runs.planned})
    caption = f"{CAPTION} Prototypical networks on {' or '.join(backbones)}."
    return Layout(
        name,
        title,
        caption,
        row_kind="Model",
        column_kind="Task",
        entries=entries,
        best=max,
        best_in="column",
        caveats=_caveats(runs),
        notes=notes,
    )


def _frozen_layout(runs: Runs) -> Layout:
    entries = []
    for test in _entries(runs, _backbone_row):
        task = test.column
        validation = measure(test.measurement.runs, PERCENT, lambda result: result.validation)
        entries += [
            replace(test, column=Heading((0, task), task.text)),
            replace(test, column=Heading((1, task), f"Validation, {task.text}"), measurement=validation),
        ]
    caption = (
        f"{CAPTION} A frozen backbone has no training at all: a query goes to the class whose mean features "
        "have the smallest angle to its own. Choose a row by the validation columns."
    )
    title = "Frozen and fine-tuned backbones"
    caveats = _caveats(runs)
    if any(run.settings.backbone.timm for run in runs.planned):
        caveats.insert(0, PRETRAINED)
    return Layout(
        "table_frozen",
        title,
        caption,
        row_kind="Backbone",
        column_kind="Task",
        entries=entries,
        best=max,
        best_in="column",
        caveats=caveats,
    )


def _entries(runs: Runs, row_of: Callable[[Settings], Heading]) -> Iterator[Entry]:
    """Models that a row's words do not tell apart get rows of their own, with the options that do."""
    cells: dict[tuple[Heading, Heading, Heading], list[tuple[Case, Runs]]] = {}
    for (dataset, row), alike in runs.by(lambda run: (run.settings.dataset, row_of(run.settings))).items():
        shared = alike.shared_options()
        for case, seeds in alike.by(Case.of).items():
            method, options, steps, is_users = case.model.without(*shared)
            mixes = seeds.planned[0].settings.augment.mixup is not None
            title = method if is_users else METHODS.get(method, method)
            details = [] if method == "protonet" else [title]
            if steps:
                details.append(f"{steps} steps")
            details += [option for option in options if not (mixes and option.startswith(_ALPHAS))]
            if mixes and "mixup" not in row.text:
                details.append("mixup")
            text = f"{row.text} [{', '.join(details)}]" if details else row.text
            own = Heading((row.order, tuple(details)), text)
            place = dataset_heading(dataset), own, ways_heading(case.ways, case.shots)
            cells.setdefault(place, []).append((case, seeds))
    for place in sorted(cells):
        case, seeds = max(cells[place], key=lambda candidate: _validation(candidate[1]))
        yield Entry(*place, case, accuracy(seeds, PERCENT, "inductive"))


def _backbone(settings: Settings) -> str:
    backbone = settings.backbone
    origin = f" (pretrained on {backbone.pretrained_on or 'unstated data'})" if backbone.timm else ""
    return backbone.name + origin + (f" at {backbone.size} px" if backbone.size else "")


def _validation(seeds: Runs) -> float:
    """No choice is made while a candidate is unfinished: it wins, and shows as missing."""
    return float("inf") if seeds.missing else statistics.fmean(result.validation for result in seeds.finished)


def _caveats(runs: Runs) -> list[str]:
    seen = (run.settings for run in runs.planned if run.settings.dataset.startswith("mini_imagenet"))
    caveats = []
    if any(settings.backbone.timm for settings in seen):
        caveats.append(SEEN_IMAGENET)
    if "mnist" in runs.by_dataset():
        caveats.append(SEEN_DIGITS)
    return caveats


def _parents(children: Runs, runs: Runs) -> Iterator[str]:
    results: dict[str | None, Result] = {result.folder: result for result in runs.finished}
    chosen = (results.get(child.record.started_from) for child in children.finished)
    described = set()
    for parent in filter(None, chosen):
        settings = parent.run.settings
        task = ways_heading(settings.task.ways, settings.task.shots).text
        method = METHODS.get(settings.method, settings.method)
        alpha = f" {settings.augment.mixup:g}" if settings.augment.mixup else ""
        described.add(f"{task}, seed {settings.seed}: {method}, {distance_row(settings).text}{alpha}")
    if described:
        yield f"The first weights are those of the run that validated best. {'; '.join(sorted(described))}."
