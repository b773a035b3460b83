"""The files that programs read: metrics.csv, and the two that DVC shows."""

import json
from typing import Any

from pc.config.declared import DeclaredPaper
from pc.report.captions import study_caveats
from pc.report.measurements import MEDIAN, accuracy
from pc.report.runs import Case, Runs
from pc.runs.metadata import Epoch
from pc.runs.metrics import MetricsRow, metrics_rows
from pc.runs.paths import RUNS
from pc.study.plan import Study
from pc.util.spreadsheet import csv_text


def metrics_csv(runs: Runs) -> str:
    rows = [
        list(row.model_dump().values())
        for result in runs.finished
        for row in metrics_rows(
            result.run.settings, result.run.options, result.evaluation, RUNS / result.folder
        )
    ]
    return csv_text([list(MetricsRow.model_fields), *rows])


def curves_csv(runs: Runs) -> str:
    histories = {result.folder: result.history for result in runs.finished}
    rows = [[folder, *epoch.model_dump().values()] for folder in histories for epoch in histories[folder]]
    return csv_text([["run", *Epoch.model_fields], *rows])


def summary_json(study: Study, runs: Runs) -> str:
    """Give the main runs' median accuracy by dataset, shots and model. DVC prints a column for each."""
    note = " ".join(study_caveats(study))
    summary: dict[str, Any] = {"note": note} if note else {}
    paper = study.paper
    main = runs.shown_in(*paper.summary_reports)
    usual_ways = runs.first_ways()
    for (dataset, shots, model, ways), seeds in (main or runs).by(Case.of).items():
        median = accuracy(seeds, MEDIAN, study.protocol).value
        if median is None:
            continue
        of_dataset = summary.setdefault(dataset, {})
        if not all(data.standard for result in seeds.finished for data in result.copies.values()):
            of_dataset["data"] = "not standard"
        steps = [] if model.steps is None else [f"{model.steps}_steps"]
        name = "+".join([model.method, *model.options, *steps])
        form = paper.summary_task if ways == usual_ways[dataset] else DeclaredPaper().summary_task
        task = form.format(ways=ways, shots=shots)
        of_dataset.setdefault(task, {})[name] = round(median, 2)
    return json.dumps(summary, indent=2) + "\n"
