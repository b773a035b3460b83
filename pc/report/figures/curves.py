"""Learning curves: a figure for each dataset."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from pc.report.figures.canvas import DASHES, Picture, finish, leave_empty, line_styles, model_legend, panels
from pc.report.names import dataset_name, ways_heading
from pc.report.runs import Case, Model, Runs
from pc.runs.metadata import Epoch
from pc.study.plan import Study

QUANTITIES = {"train_loss": "Training loss", "val_accuracy": "Validation accuracy (%)"}
WITHOUT_VALIDATION = {"train_loss": "Training loss", "train_accuracy": "Training accuracy (%)"}
MARKERS_PER_LINE = 5
PALE = 0.4
SPIKE = 10  # a loss that would flatten the other curves
LONGER = 5  # and a run that would squeeze them


Histories = Mapping[str, list[Epoch]]  # of runs that are not finished, by name


def learning_curves(study: Study, runs: Runs, unfinished: Histories) -> Iterator[Picture]:
    so_far = {run.identity: unfinished[run.name] for run in runs.planned if run.name in unfinished}
    for result in runs.finished:  # another test of the same training has a record
        so_far.pop(result.run.identity, None)
    runs = runs.as_trained()
    for dataset, group in runs.where(lambda run: run.settings.train.iterations > 0).by_dataset().items():
        methods = group.by(lambda run: run.settings.method)
        variants = max(len(own.by(lambda run: run.options)) for own in methods.values())
        if len(methods) == 1 or variants <= len(DASHES) + 1:
            yield _dataset_curves(study, dataset, group, dataset, so_far)
        else:  # too many for dashes to tell apart
            yield from (
                _dataset_curves(study, dataset, own, f"{dataset}_{key}", so_far)
                for key, own in methods.items()
            )


def _dataset_curves(study: Study, dataset: str, runs: Runs, name: str, so_far: Histories) -> Picture:
    """`so_far` is by a run's identity."""
    cases = runs.by(Case.of)
    retrained = runs.shown_in("steps").by(Case.of) if study.settings.retrain else {}
    # A legend with every count of steps would be unreadable, so retrained models share their method's style.
    shown_as: dict[Case, Model] = {
        case: case.model._replace(steps=None) if case in retrained else case.model for case in cases
    }
    shared = runs.shared_options()
    shown_as = {case: model.without(*shared) for case, model in shown_as.items()}
    styles = line_styles(shown_as.values())
    tasks = sorted({(case.ways, case.shots) for case in cases})
    lengths = [run.settings.train.iterations for run in runs.planned]
    validated = all(run.settings.train.val_episodes for run in runs.planned)
    quantities = QUANTITIES if validated else WITHOUT_VALIDATION
    figure, grid = panels(len(tasks), len(quantities), row_height=2.2)
    for task, row in zip(tasks, grid, strict=True):
        means = {
            case: _mean_history(epoch for result in seeds.finished for epoch in result.history)
            for case, seeds in cases.items()
            if (case.ways, case.shots) == task and any(result.history for result in seeds.finished)
        }
        begun = [
            (case, _mean_history(so_far[run.identity]))
            for case, seeds in cases.items()
            for run in seeds.planned
            if (case.ways, case.shots) == task and so_far.get(run.identity)
        ]
        for axes, (column, label) in zip(row, quantities.items(), strict=True):
            axes.set(title=ways_heading(*task).text, xlabel="Training batches", ylabel=label)
            for case, history in means.items():
                _draw_curve(axes, history[column], styles[shown_as[case]])
            for case, history in begun:
                _draw_curve(axes, history[column], styles[shown_as[case]] | {"alpha": PALE})
            if column == "train_loss" and any(curve[column].max() > SPIKE for curve in means.values()):
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
                axes.yaxis.set_minor_formatter("")
            if max(lengths) >= LONGER * min(lengths):
                axes.set_xscale("log")
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter="")
            if not (means or begun):
                leave_empty(axes, "missing")
    model_legend(figure, styles)

    unseen = "held-back images of the training digits" if dataset == "mnist" else "classes unseen in training"
    caption = f"Means over seeds. Checkpoints are chosen by validation accuracy, on {unseen}."
    if not validated:
        caption = "Means over seeds. A run that has no validation keeps its last checkpoint."
    if any(so_far.get(run.identity) for run in runs.planned):
        caption += " Each pale line is a run that is not finished."
    if shared:
        caption += f" All with {', '.join(shared)}."
    if retrained:
        caption += " Models that differ only in their count of inner steps share a line style."
    title = f"Learning curves on {dataset_name(dataset)}"
    return finish(study, figure, runs, f"learning_curves_{name}", title, caption)


def _mean_history(epochs: Iterable[Epoch]) -> pd.DataFrame:
    return pd.DataFrame([epoch.model_dump() for epoch in epochs], dtype=float).groupby("iteration").mean()


def _draw_curve(axes: Axes, curve: "pd.Series[float]", style: dict[str, Any]) -> None:
    axes.plot(curve, markevery=max(1, len(curve) // MARKERS_PER_LINE), linewidth=1, **style)
    axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
