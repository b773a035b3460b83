"""The three tables of "Enhancing Prototypical Networks", and ours of frozen backbones."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace

from pc.plan import Run
from pc.report.measurements import Measurement, Statistic, accuracy, measure
from pc.report.names import METHODS, Heading, dataset_heading, dataset_name, ways_heading
from pc.report.runs import Case, Result, Runs
from pc.report.tables.layout import Entry, Layout
from pc.settings import Settings

MEAN = Statistic("mean", 1, spread_decimals=1)
CAPTION = (
    "Test accuracy (%) of the checkpoint that validated best: mean ± sample deviation over seeds. "
    "Each query is classified on its own."
)
DISTANCES = {"euclidean": "Euclidean", "cosine": "cosine", "kl": "KL"}
TUNED = {"none": "", "last_block": "last block", "blocks": "all blocks", "all": "all blocks"}
SEEN_IMAGENET = (
    "The pretrained weights have seen mini-ImageNet's test classes, here and in the paper. "
    "These are not few-shot results on new classes."
)
PRETRAINED = (
    "The test classes are new to our training, but pretraining saw images of the same kinds. "
    "Do not compare these with models trained from scratch."
)
# Variants that a row's own words already name.
_DISTANCE_VARIANTS = ("cosine", "kl", "fc64", "mixup_", "augment.mixup=")
_TRANSFER_VARIANTS = (*_DISTANCE_VARIANTS, "from_omniglot", "fc_only", "last_block", "all_blocks")


def enhanced_layouts(runs: Runs) -> list[Layout]:
    within = ("table1", "Table 1. Within a domain", runs.shown_in("table1"), distance_row, _DISTANCE_VARIANTS)
    imagenet = (
        "table2",
        "Table 2. Within a domain, on larger images",
        runs.shown_in("table2"),
        distance_row,
        _DISTANCE_VARIANTS,
    )
    across = ("table3", "Table 3. Across domains", runs.shown_in("table3"), transfer_row, _TRANSFER_VARIANTS)
    transfers = _layout(*across)
    return [
        _layout(*within),
        _layout(*imagenet),
        replace(transfers, notes=[*transfers.notes, *_parents(transfers.runs, runs)]),
        _frozen_layout(runs.shown_in("frozen")),
    ]


def distance_row(settings: Settings) -> Heading:
    distance, mixup = settings.head.distance, settings.augment.mixup is not None
    return Heading(([*DISTANCES].index(distance), mixup), DISTANCES[distance] + ", mixup" * mixup)


def transfer_row(settings: Settings) -> Heading:
    tune, start, distance = settings.backbone.tune, settings.train.start_from, distance_row(settings)
    fc = bool(settings.head.projection and settings.head.tune_projection)
    parts = f"{TUNED[tune]} + fc" if TUNED[tune] and fc else TUNED[tune] or ("fc only" if fc else "no layer")
    origin = f"{dataset_name(start).partition(' (')[0]} weights" if start else "Baseline"
    words = [origin, distance.text, *[parts] * bool(start or tune != "all")]
    return Heading((bool(start), [*TUNED].index(tune), fc, distance.order), ", ".join(words))


def _layout(
    name: str, title: str, runs: Runs, row_of: Callable[[Settings], Heading], named: tuple[str, ...]
) -> Layout:
    shared, entries, alphas = runs.shared_options(), [], []

    def place(run: Run) -> tuple[Heading, Heading, Heading]:
        row = _with_details(row_of(run.settings), run, lambda o: o not in shared and not o.startswith(named))
        task = run.settings.task
        return dataset_heading(run.settings.dataset), row, ways_heading(task.ways, task.shots)

    for (block, row, column), candidates in sorted(runs.by(place).items(), key=lambda item: item[0]):
        seeds = max(candidates.by(Case.of).values(), key=_validation)  # several only for mixup's alphas
        run = seeds.planned[0]
        entries.append(Entry(block, row, column, Case.of(run), accuracy(seeds, MEAN, "inductive")))
        if run.settings.augment.mixup and not seeds.missing:
            alphas.append(f"{run.settings.augment.mixup:g} for {block.text}, {column.text}")
    notes = [f"Mixup's alpha, chosen on validation: {'; '.join(alphas)}."] if alphas else []
    backbones = sorted({_backbone(run.settings) for run in runs.planned})
    caption = f"{CAPTION} Prototypical networks on {' or '.join(backbones)}."
    return Layout(name, title, caption, "Model", "Task", entries, max, "column", _caveats(runs), notes)


def _frozen_layout(runs: Runs) -> Layout:
    entries = []
    for case, seeds in runs.by(Case.of).items():
        run, task = seeds.planned[0], ways_heading(case.ways, case.shots)
        settings, trained = run.settings, run.settings.train.iterations > 0
        text = f"{_backbone(settings)}, {'fine-tuned' if trained else 'frozen'}"
        row = Heading((not trained, settings.backbone.size or 0, settings.backbone.pretrained_on, text), text)
        said = (settings.backbone.name, "frozen", "32px", "fc64", "backbone.size=")
        row, block = (
            _with_details(row, run, lambda o, said=said: not o.startswith(said)),
            dataset_heading(case.dataset),
        )
        entries += [
            Entry(block, row, Heading((0, task), task.text), case, accuracy(seeds, MEAN, "inductive")),
            Entry(block, row, Heading((1, task), f"Validation, {task.text}"), case, _validated(seeds)),
        ]
    caption = (
        f"{CAPTION} A frozen backbone has no training at all: a query goes to the class whose mean features "
        "have the smallest angle to its own. Choose a row by the validation columns."
    )
    title = "Frozen and fine-tuned backbones"
    caveats = [PRETRAINED] * any(run.settings.backbone.timm for run in runs.planned) + _caveats(runs)
    return Layout("table_frozen", title, caption, "Backbone", "Task", entries, max, "column", caveats)


def _with_details(row: Heading, run: Run, unsaid: Callable[..., bool]) -> Heading:
    method = run.settings.method
    details = [*[METHODS.get(method, method)] * (method != "protonet"), *filter(unsaid, run.options)]
    return Heading((row.order, tuple(details)), row.text + f" [{', '.join(details)}]" * bool(details))


def _backbone(settings: Settings) -> str:
    backbone = settings.backbone
    origin = f" (pretrained on {backbone.pretrained_on or 'unstated data'})" if backbone.timm else ""
    return backbone.name + origin + (f" at {backbone.size} px" if backbone.size else "")


def _validated(seeds: Runs) -> Measurement:
    return measure(seeds, MEAN, lambda result: result.validation)


def _validation(seeds: Runs) -> float:
    """No choice is made while a candidate is unfinished: it wins, and shows as missing."""
    return float("inf") if seeds.missing else statistics.fmean(result.validation for result in seeds.finished)


def _caveats(runs: Runs) -> list[str]:
    seen = (run.settings for run in runs.planned if run.settings.dataset.startswith("mini_imagenet"))
    return [SEEN_IMAGENET] * any(settings.backbone.timm for settings in seen)


def _parents(children: Runs, runs: Runs) -> Iterator[str]:
    results: dict[str | None, Result] = {result.run.name: result for result in runs.finished}
    chosen = (results.get(child.record.started_from) for child in children.finished)
    described = {
        f"{ways_heading(settings.task.ways, settings.task.shots).text}, seed {settings.seed}: "
        + distance_row(settings).text
        + (f" {settings.augment.mixup:g}" if settings.augment.mixup else "")
        for settings in (parent.run.settings for parent in chosen if parent)
    }
    if described:
        yield f"The first weights are those of the run that validated best. {'; '.join(sorted(described))}."
