"""Measurements, placed in blocks, rows and columns, with the best in bold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from pc.config.layers import Layer
from pc.report.captions import caveats, training
from pc.report.measurements import Measurement
from pc.report.names import Heading
from pc.report.runs import Case, Runs
from pc.report.tables.model import ABSENT, MISSING, Block, Cell, Table
from pc.study.plan import Study

NO_BLOCK = Heading(0, "")
ONE_SEED = "†"


@dataclass(frozen=True)
class Entry:
    block: Heading
    row: Heading
    column: Heading
    case: Case
    measurement: Measurement
    part: int | None = None  # which one, where the paper prints several numbers for the case
    paper_settings: Layer = field(default_factory=dict)  # where they differ from those of its Table 2


@dataclass(frozen=True)
class Layout:
    name: str
    title: str
    caption: str
    row_kind: str
    column_kind: str
    entries: list[Entry]
    best: Callable[[Iterable[float]], float] | None  # max or min
    best_in: Literal["row", "column"]
    caveats: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def runs(self) -> Runs:
        return Runs.union(entry.measurement.runs for entry in self.entries)


def tabulate(study: Study, layout: Layout) -> Table:
    cells = {(e.block, e.row, e.column): measured_cell(e.measurement) for e in layout.entries}
    for entry in _best_entries(layout):
        place = (entry.block, entry.row, entry.column)
        cells[place] = replace(cells[place], bold=True)

    columns = sorted({entry.column for entry in layout.entries})
    blocks: dict[Heading, Block] = {}
    for block, row in sorted({(entry.block, entry.row) for entry in layout.entries}):
        values = [cells.get((block, row, column), Cell(ABSENT)) for column in columns]
        blocks.setdefault(block, Block(block.text, [])).rows.append([Cell(row.text), *values])

    bold = f" Bold: the {'highest' if layout.best is max else 'lowest'} in its {layout.best_in}."
    return Table(
        name=layout.name,
        title=layout.title,
        caption=f"{layout.caption}{bold if layout.best else ''} {training(layout.runs)}",
        header=[layout.row_kind, *(column.text for column in columns)],
        blocks=list(blocks.values()),
        caveats=[*layout.caveats, *caveats(study, layout.runs)],
        notes=[*seed_notes(layout), *layout.notes],
    )


def measured_cell(measurement: Measurement) -> Cell:
    runs = measurement.runs
    statistic = measurement.statistic
    seeds = len(measurement.by_seed)
    if not seeds:
        return Cell(MISSING if runs else ABSENT, runs=runs)
    value = measurement.value
    spread = None if statistic.kind == "deviation" and seeds > 1 else measurement.spread

    text = "" if value is None else f"{value:.{statistic.decimals}f}"
    fields: dict[str, float | str] = {"": "" if value is None else value}
    if spread is not None:
        text = f"{text} ± {spread:.{statistic.spread_decimals}f}".strip()
        fields["sd" if seeds > 1 else "ci95"] = spread
    if seeds == 1:
        text += ONE_SEED
    if runs.missing:
        text += f" ({seeds}/{len(runs.planned)})"
    for seed in sorted(run.settings.seed for run in runs.planned):
        fields[f"seed {seed}"] = measurement.by_seed.get(seed, MISSING)
    return Cell(text, fields=fields, runs=runs)


def seed_notes(layout: Layout) -> list[str]:
    """Explain the marks that `measured_cell` used."""
    measurements = [entry.measurement for entry in layout.entries]
    notes = []
    if single := [m for m in measurements if len(m.by_seed) == 1]:
        instead = "" if single[0].spread is None else ": ± is the 95% interval over episodes"
        notes.append(f"{ONE_SEED} One seed, so no deviation over seeds{instead}.")
    if any(m.by_seed and m.runs.missing for m in measurements):
        notes.append("(k/n): only k of the n planned seeds are finished.")
    return notes


def _best_entries(layout: Layout) -> list[Entry]:
    """The best of each row or column of a block. Values that print the same tie."""
    contests: dict[tuple[Heading, Heading], list[tuple[float, Entry]]] = {}
    for entry in layout.entries:
        if (value := entry.measurement.value) is not None:
            line = entry.row if layout.best_in == "row" else entry.column
            printed = round(value, entry.measurement.statistic.decimals)
            contests.setdefault((entry.block, line), []).append((printed, entry))
    winners = []
    for contest in contests.values():
        if layout.best and len(contest) > 1:
            best = layout.best(value for value, _ in contest)
            winners += [entry for value, entry in contest if value == best]
    return winners
