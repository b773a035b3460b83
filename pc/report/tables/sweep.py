"""Each sweep's candidates on validation classes, and which of them won."""

from pc.report.captions import caveats, training
from pc.report.names import dataset_name, model_heading, ways_heading
from pc.report.runs import Runs
from pc.report.sweeps import sweeps
from pc.report.tables.layout import ONE_SEED, measured_cell
from pc.report.tables.model import Block, Cell, Table
from pc.study.plan import Study


def sweep_table(study: Study, runs: Runs) -> Table | None:
    blocks = []
    for case, candidates, winner in sweeps(study, runs):
        task = ways_heading(case.ways, case.shots).text
        rows = [
            [Cell(", ".join(swept)), measured_cell(validation), Cell("chosen" if swept == winner else "")]
            for swept, validation in candidates.items()
        ]
        blocks.append(Block(f"{model_heading(case.model).text}: {dataset_name(case.dataset)}, {task}", rows))
    if not blocks:
        return None
    swept = runs.where(lambda run: bool(run.swept))
    caption = (
        "Accuracy (%) on validation classes, in episodes that did not choose the checkpoint: mean ± sample "
        f"deviation over seeds. The other tables show only each block's highest. {training(swept)}"
    )
    alone = any(row[1].text.endswith(ONE_SEED) for block in blocks for row in block.rows)
    notes = [f"{ONE_SEED} One seed: ± is the 95% interval over episodes."] if alone else []
    header = ["Candidate", "Validation", "Choice"]
    return Table("sweep", "Sweeps", caption, header, blocks, caveats(study, swept), notes)
