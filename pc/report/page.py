"""report.html: everything on one page that needs no other file."""

import base64
from collections import Counter

import jinja2

from pc.config.layers import flatten
from pc.report.captions import caveats, training
from pc.report.figures import ladder
from pc.report.figures.canvas import Picture
from pc.report.paper import PaperReport
from pc.report.runs import Result, Runs
from pc.report.tables.formats import TEMPLATES
from pc.report.tables.model import Compared, Table
from pc.study.plan import Study


def report_html(
    study: Study, runs: Runs, tables: list[Compared], pictures: list[Picture], paper: PaperReport
) -> str:
    opening = (*paper.opening, ladder.NAME)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"base64": _base64, "tally": _tally, "settings": _settings}
    return environment.get_template("report.html.jinja").render(
        study=study,
        runs=runs,
        run_numbers={run.name: number for number, run in enumerate(runs.planned, start=1)},
        results={result.run.name: result for result in runs.finished},
        caveats=caveats(study, runs),
        training=training(runs),
        rule=paper.rule,
        tables=tables,
        overviews=[picture for picture in pictures if picture.name in opening],
        pictures=[picture for picture in pictures if picture.name not in opening],
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _tally(comparison: Table) -> list[tuple[str, int]]:
    """How many cells got each verdict."""
    verdicts = Counter(cell.verdict for _, row in comparison.rows() for cell in row if cell.verdict)
    return verdicts.most_common()


def _settings(result: Result) -> str:
    return "\n".join(f"{key}: {value}" for key, value in flatten(result.run.settings.model_dump()))
