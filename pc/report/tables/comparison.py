"""The companion of a table: each number of ours beside the published one, with a verdict."""

from pc.plan import Study
from pc.report.captions import caveats, training
from pc.report.measurements import Statistic
from pc.report.names import Heading
from pc.report.published import Published, paper
from pc.report.tables.layout import Layout, measured_cell, seed_notes
from pc.report.tables.model import ABSENT, Block, Cell, Table
from pc.report.verdicts import RULE, judge


def compare(study: Study, layout: Layout) -> Table:
    blocks: dict[Heading, Block] = {}
    reasons: dict[str, int] = {}  # each is printed once, under its number
    for entry in sorted(layout.entries, key=lambda entry: (entry.block, entry.row, entry.column)):
        ours, statistic = entry.measurement, entry.measurement.statistic
        published = paper().number(layout.name, entry.case, entry.part)
        judgement = judge(study, ours, published, entry.paper_settings)
        numbers = sorted(reasons.setdefault(reason, len(reasons) + 1) for reason in judgement.reasons)
        difference = None if published is None or ours.value is None else ours.value - published.value
        row = [
            Cell(entry.row.text),
            Cell(entry.column.text),
            measured_cell(ours),
            _published_cell(published, statistic),
            difference_cell(difference, f"+z.{statistic.decimals}f"),
            _range_cell(judgement.accepted, statistic),
            Cell(judgement.verdict, verdict=judgement.verdict),
            Cell("".join(f"[{number}]" for number in numbers)),
        ]
        blocks.setdefault(entry.block, Block(entry.block.text, [])).rows.append(row)

    remark = paper().remarks.get(layout.name)
    labels = [layout.row_kind, layout.column_kind]
    return Table(
        f"{layout.name}_comparison",
        f"{layout.title}: ours and published",
        f"{layout.caption} The difference is ours minus published. {training(layout.runs)}",
        [*labels, "Ours", "Published", "Difference", "Accepted range", "Verdict", "Why"],
        list(blocks.values()),
        caveats(study, layout.runs),
        [
            *(f"[{number}] {reason}" for reason, number in reasons.items()),
            *seed_notes(layout),
            RULE,
            source_note(),
            *([remark] if remark else []),
        ],
        label_columns=len(labels),
    )


def source_note() -> str:
    return f"Published numbers: {paper().source}."


def difference_cell(difference: float | None, form: str) -> Cell:
    if difference is None:
        return Cell(ABSENT)
    return Cell(format(difference, form).replace("-", "−"), fields={"": difference})


def _published_cell(published: Published | None, statistic: Statistic) -> Cell:
    if published is None:
        return Cell(ABSENT)
    text = f"{published.value:.{statistic.decimals}f}"
    if published.deviation is None:
        return Cell(text, fields={"": published.value})
    text += f" ± {published.deviation:.{statistic.spread_decimals}f}"
    return Cell(text, fields={"": published.value, "sd": published.deviation})


def _range_cell(accepted: tuple[float, float] | None, statistic: Statistic) -> Cell:
    if accepted is None:
        return Cell(ABSENT, fields={"from": "", "to": ""})
    text = " to ".join(f"{end:.{statistic.decimals}f}" for end in accepted)
    return Cell(text, fields={"from": accepted[0], "to": accepted[1]})
