"""Each model against a baseline, on the same episodes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pc.report.captions import PROTOCOL_SENTENCES, caveats, training
from pc.report.names import model_heading
from pc.report.paired import Interval, Sample, by_task_kind
from pc.report.runs import Case, Runs
from pc.report.tables.accuracy import has_unbalanced, undeclared_transductive
from pc.report.tables.comparison import difference_cell
from pc.report.tables.layout import ONE_SEED
from pc.report.tables.model import ABSENT, MISSING, Block, Cell, Table
from pc.study.plan import Study

ONE_SEED_NOTE = (
    f"{ONE_SEED} One seed: the interval is over episodes only. It speaks of these trained models, and cannot "
    "show that the methods would rank the same if trained again."
)
_TRANSDUCTIVE = "Transductive protocol: a task's queries are classified together."


def paired_table(study: Study, runs: Runs) -> Table | None:
    protocol = study.protocol
    if study.settings.retrain:  # a row for each count of steps would widen every interval
        runs = runs.where(lambda run: run.settings.steps <= 1 or run.reports != {"steps"})
    blocks = []
    for heading, group in by_task_kind(runs):
        title = ", ".join([heading.text, *group.shared_options()])
        comparable = group.scored_under(protocol)
        blocks.append(
            Block(title, _paired_rows(study, comparable, partial(Sample.accuracy, protocol=protocol)))
        )
        if has_unbalanced(group):
            rows = _paired_rows(study, group, partial(Sample.audited, check="unbalanced"))
            blocks.append(Block(f"{title}, unbalanced queries", rows))
    blocks = [block for block in blocks if block.rows]
    if not blocks:
        return None
    scored = "Inductive protocol." if protocol == "inductive" else _TRANSDUCTIVE
    if protocol == study.paper.protocol == "transductive":
        scored = PROTOCOL_SENTENCES[protocol]
    if runs.scored_under(protocol).planned != runs.planned:
        scored += " Methods that need the queries together have no such score."
    baselines = (
        "The baselines are the study's first model with as many training batches, and the first model of "
        "the same method."
    )
    if study.settings.baseline:
        baselines = "The baseline is the study's own choice or, in a block that lacks it, the first model."
    caption = (
        "Each model's accuracy minus a baseline's, in points, on the same episodes and seeds. The intervals "
        f"allow for both, and those of a block hold together with 95% confidence. {baselines} "
        f"{scored} {training(runs)}"
    )
    header = ["Model", "Baseline", "Difference", "Interval", "Seeds", "Finding"]
    return Table(
        "paired",
        "Paired differences",
        caption,
        header,
        blocks,
        caveats=[*(undeclared_transductive(runs) if protocol == "inductive" else []), *caveats(study, runs)],
        notes=interval_notes(blocks),
        label_columns=2,
    )


def _paired_rows(study: Study, runs: Runs, sample: Callable[[Runs], Sample]) -> list[list[Cell]]:
    cases = runs.by(Case.of)
    shared = runs.shared_options()
    names = {case: model_heading(case.model.without(*shared)) for case in cases}
    pairs = [
        (case, baseline)
        for case in sorted(cases, key=lambda case: names[case])
        for baseline in _baselines(case, cases, study.settings.baseline)
    ]
    rows = []
    for case, baseline in pairs:
        difference = sample(cases[case]) - sample(cases[baseline])
        found = difference.interval(len(pairs))
        rows.append(
            [
                Cell(names[case].text),
                Cell(names[baseline].text),
                estimate_cell(found, difference.runs, "+z.1f"),
                interval_cell(found, "+z.1f"),
                Cell(str(len(difference.by_seed))),
                Cell(_finding(found) if found else ABSENT),
            ]
        )
    return rows


def _baselines(case: Case, cases: dict[Case, Runs], chosen: str | None) -> list[Case]:
    first = next(iter(cases))
    if chosen:
        # Of several, the one whose label is most like this model's: with the same backbone, say.
        named = [other for other in cases if other.model.method == chosen] or [first]
        others = [] if case == named[0] else [other for other in named if other != case]
        return sorted(others, key=lambda other: len({*other.model.options} ^ {*case.model.options}))[:1]
    if case == first:
        return []
    lengths = {other: seeds.planned[0].settings.train.iterations for other, seeds in cases.items()}
    as_long = next(other for other in cases if lengths[other] == lengths[case])
    of_method = next(other for other in cases if other.model.method == case.model.method)
    return [other for other in dict.fromkeys([as_long, of_method]) if other != case] or [first]


def _finding(difference: Interval) -> str:
    if difference.low > 0:
        return "higher"
    return "lower" if difference.high < 0 else "unclear"


def estimate_cell(found: Interval | None, runs: Runs, form: str) -> Cell:
    if found is None:
        return Cell(MISSING if runs.missing else ABSENT, runs=runs)
    return replace(difference_cell(found.value, form), runs=runs)


def interval_cell(found: Interval | None, form: str) -> Cell:
    if found is None:
        return Cell(ABSENT, fields={"from": "", "to": ""})
    text = " to ".join(difference_cell(end, form).text for end in (found.low, found.high))
    if found.seeds == 1:
        text += ONE_SEED
    return Cell(text, fields={"from": found.low, "to": found.high})


def interval_notes(blocks: list[Block]) -> list[str]:
    cells = (cell for block in blocks for row in block.rows for cell in row)
    return [ONE_SEED_NOTE] if any(cell.text.endswith(ONE_SEED) for cell in cells) else []
