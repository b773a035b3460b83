"""The two tables of intervals: each model against a baseline, and the paper's claims."""

from collections.abc import Iterator

from pc.plan import Study
from pc.records import Protocol
from pc.report.captions import PROTOCOL_SENTENCES, caveats, training
from pc.report.claims import CLAIMS, Condition, Evidence, claims, verdict
from pc.report.names import count, either, model_heading
from pc.report.paired import Interval, Sample, arenas
from pc.report.runs import Case, Runs
from pc.report.tables.layout import ONE_SEED
from pc.report.tables.model import ABSENT, MISSING, Block, Cell, Table

ONE_SEED_NOTE = (
    f"{ONE_SEED} One seed: the interval is over episodes only. It speaks of these trained models, and cannot "
    "show that the methods would rank the same if trained again."
)


def paired_table(study: Study, runs: Runs) -> Table | None:
    protocol: Protocol = "transductive" if study.settings.paper == "protocontext" else "inductive"
    compared = runs.where(lambda run: not study.settings.retrain or run.reports != {"steps"})
    blocks = [Block(heading.text, [*_paired_rows(group, protocol)]) for heading, group in arenas(compared)]
    if not (blocks := [block for block in blocks if block.rows]):
        return None
    caption = (
        "Each model's accuracy minus its baseline's, in points, on the same episodes and seeds. The "
        "intervals allow for both, and those of a block hold together with 95% confidence. The baseline is "
        "the study's first model with as many training batches, or else its first. "
        f"{PROTOCOL_SENTENCES[protocol]} {training(compared)}"
    )
    header = ["Model", "Baseline", "Difference", "Interval", "Seeds", "Finding"]
    return Table(
        "paired", "Paired differences", caption, header, blocks, caveats(study, runs), _notes(blocks), 2
    )


def _paired_rows(runs: Runs, protocol: Protocol) -> Iterator[list[Cell]]:
    cases, shared = runs.by(Case.of), runs.shared_options()
    names = {case: model_heading(case.model.without(*shared)) for case in cases}
    lengths = {case: seeds.planned[0].settings.train.iterations for case, seeds in cases.items()}
    first, *others = cases
    for case in sorted(others, key=lambda case: names[case]):
        baseline = next(other for other in cases if lengths[other] == lengths[case])
        baseline = first if baseline == case else baseline
        difference = Sample.accuracy(cases[case], protocol) - Sample.accuracy(cases[baseline], protocol)
        found = difference.interval(len(others))
        finding = (
            ABSENT if not found else "higher" if found.low > 0 else "lower" if found.high < 0 else "unclear"
        )
        yield [
            Cell(names[case].text),
            Cell(names[baseline].text),
            *_interval_cells(found, difference.runs, "+z.1f"),
            Cell(str(len(difference.by_seed))),
            Cell(finding),
        ]


def claims_table(study: Study, runs: Runs) -> Table | None:
    blocks, tested = [], set()
    for heading, group in arenas(runs):
        rows: list[list[Cell]] = []
        for claim, model, conditions in claims(Evidence.of(study, group)):
            tested.add(claim)
            rows += _claim_rows(claim, model, conditions)
        blocks += [Block(heading.text, rows)] * bool(rows)
    if not blocks:
        return None
    caption = (
        "The ProtoContext paper's claims, tested on these runs. A claim holds if each of its intervals is "
        "where it needs to be, and does not hold if one is wholly outside. Its intervals hold together with "
        "95% confidence, over seeds and episodes, so one seed is never enough. Accuracy is in points, and "
        "angles in radians. A verdict is about the data and training named here: it says nothing of longer "
        f"training. {PROTOCOL_SENTENCES['transductive']} {training(runs)}"
    )
    untested = "; ".join(claim for claim in CLAIMS if claim not in tested)
    notes = _notes(blocks) + [f"The study has no runs for: {untested}."] * bool(untested)
    header = ["Claim", "Model", "Verdict", "Rests on", "Quantity", "Estimate", "Interval", "Needs"]
    return Table("claims", "The paper's claims", caption, header, blocks, caveats(study, runs), notes, 5)


def _claim_rows(claim: str, model: str, conditions: list[Condition]) -> Iterator[list[Cell]]:
    runs, judged = Runs.union(condition.runs for condition in conditions), verdict(conditions)
    trained = [run.settings.train for run in runs.planned]
    seeds = min(len(group.finished) for group in runs.by(Case.of).values())
    batches, tasks = either(each.iterations for each in trained), either(each.tasks for each in trained)
    basis = f"{count(seeds, 'seed')}, {batches} × {tasks} tasks"
    labels = [Cell(claim), Cell(model), Cell(judged, verdict=judged), Cell(basis)]
    for place, condition in enumerate(conditions):
        yield [
            *(Cell("", fields={"": label.text}) if place else label for label in labels),
            Cell(condition.quantity),
            *_interval_cells(condition.interval(len(conditions)), condition.runs, f"z.{condition.decimals}f"),
            Cell(f"{'over' if condition.above else 'under'} {condition.bound:g}"),
        ]


def _interval_cells(found: Interval | None, runs: Runs, form: str) -> list[Cell]:
    if found is None:
        return [
            Cell(MISSING if runs.missing else ABSENT, runs=runs),
            Cell(ABSENT, fields={"from": "", "to": ""}),
        ]
    value, low, high = (format(number, form).replace("-", "−") for number in found[:3])
    return [
        Cell(value, fields={"": found.value}, runs=runs),
        Cell(
            f"{low} to {high}" + ONE_SEED * (found.seeds == 1), fields={"from": found.low, "to": found.high}
        ),
    ]


def _notes(blocks: list[Block]) -> list[str]:
    cells = (cell for block in blocks for row in block.rows for cell in row)
    return [ONE_SEED_NOTE] * any(cell.text.endswith(ONE_SEED) for cell in cells)
