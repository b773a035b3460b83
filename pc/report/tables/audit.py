"""What each score rests on: the same models, with one thing changed at a time."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from pc.config.settings import PROTOCOLS
from pc.report.measurements import PERCENT, Measurement, Statistic, accuracy, audited
from pc.report.names import Heading, dataset_name, model_heading
from pc.report.paired import by_task_kind
from pc.report.runs import Case, Result, Runs
from pc.report.tables.layout import Entry, Layout
from pc.runs.scores import Check

SHARE = Statistic("mean", decimals=3, spread_decimals=3)
COLUMNS: dict[Check, tuple[Heading, Statistic]] = {
    "unbalanced": (Heading(2, "Unbalanced"), PERCENT),
    "assigned": (Heading(3, "Assigned"), PERCENT),
    "no_step": (Heading(4, "No step"), PERCENT),
    "shuffled": (Heading(7, "Shuffled"), PERCENT),
    "own_class": (Heading(8, "On own class"), SHARE),
    "other_queries": (Heading(9, "On other queries"), SHARE),
}
WITHIN = Heading(5, "Within a group")
ACROSS = Heading(6, "Across groups")
FALSE_ALARMS = 1e-3  # the chance that a study with no leak is said to have one
FEWEST_EPISODES = 30  # for that test
ROUNDING = 1e-3
CAPTION = (
    "Accuracy (%), and shares of a query's attention: mean ± sample deviation over seeds. Every column but "
    "Inductive classifies a task's queries together. Unbalanced: classes have unequal numbers of queries. "
    "Assigned: the likeliest answers that give each class its equal share of queries, which is what knowing "
    "the balance could gain. No step: before the inner loop. A group is an alphabet or the like. Shuffled: "
    "the support labels are in random order, so it must be chance. On own class: attention on that "
    "class's contextualiser."
)


def audit_table(runs: Runs) -> Layout:
    shared = runs.shared_options()
    entries = []
    for block, group in by_task_kind(runs):
        for case, seeds in group.by(Case.of).items():
            row = model_heading(case.model.without(*shared))
            entries += [Entry(block, row, column, case, measured) for column, measured in _columns(seeds)]
    tested = [
        result
        for result in runs.finished
        if result.run.test_spec.episodes >= FEWEST_EPISODES and "shuffled" not in result.evaluation.not_finite
    ]
    leaks = [result.folder for result in tested if _leaks(result, len(runs.planned))]
    caveats, notes = [], []
    if leaks:
        caveats.append(f"Above chance with shuffled labels, so the answers leak: {', '.join(leaks)}.")
    elif tested:
        notes.append("With shuffled labels, no run is significantly above chance.")
    duplicates = {dataset_name(r.run.settings.dataset): r.data.duplicates for r in runs.finished}
    for name, number in duplicates.items():
        if not number:
            notes.append(f"{name} has no image in more than one split.")
    caption = f"{CAPTION} All with {', '.join(shared)}." if shared else CAPTION
    return Layout(
        "audit",
        "Audit",
        caption,
        row_kind="Model",
        column_kind="Check",
        entries=entries,
        best=None,
        best_in="row",
        caveats=caveats,
        notes=notes,
    )


def _columns(seeds: Runs) -> Iterator[tuple[Heading, Measurement]]:
    for order, protocol in enumerate(PROTOCOLS):
        yield Heading(order, protocol.capitalize()), accuracy(seeds, PERCENT, protocol)
    checks = {check for result in seeds.finished for check in result.evaluation.audit}
    for check, (column, statistic) in COLUMNS.items():
        if check in checks:
            yield column, audited(seeds, statistic, check)
    if "regrouped" in checks:
        within = seeds.planned[0].settings.task.within_group
        yield WITHIN if within else ACROSS, accuracy(seeds, PERCENT)
        yield ACROSS if within else WITHIN, audited(seeds, PERCENT, "regrouped")


def _leaks(result: Result, runs: int) -> bool:
    shuffled = np.array(result.audited("shuffled"))
    chance = 100 / result.run.settings.task.ways
    margin = stats.t.isf(FALSE_ALARMS / runs, len(shuffled) - 1) * stats.sem(shuffled)
    return shuffled.mean() > chance + margin + ROUNDING
