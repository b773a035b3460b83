"""Everything that a study reports, written in one call."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pc.report.figures.canvas import Picture, house_style
from pc.report.figures.curves import Histories, learning_curves
from pc.report.figures.episode import episode_figures
from pc.report.figures.ladder import ladder_figure
from pc.report.page import report_html
from pc.report.paper import PaperReport
from pc.report.runs import Runs, load_runs
from pc.report.summaries import curves_csv, metrics_csv, summary_json
from pc.report.sweeps import without_losers
from pc.report.tables.accuracy import accuracy_table
from pc.report.tables.audit import audit_table
from pc.report.tables.comparison import tabulate_all
from pc.report.tables.formats import FORMATS
from pc.report.tables.further import measured_table
from pc.report.tables.ladder import ladder_table
from pc.report.tables.model import Compared
from pc.report.tables.paired import paired_table
from pc.report.tables.sweep import sweep_table
from pc.runs import format1
from pc.runs.record import Record
from pc.study.labels import TRANSFER_WORDS
from pc.study.plan import Run, Study
from pc.util.files import write_atomically

MADE_FILE = ".made-by-pc"  # lists the files in its folder that pc may delete


def write_report(
    study: Study, records: Mapping[str, Record], paper: PaperReport, unfinished: Histories | None = None
) -> None:
    """Make everything before writing anything, so that a failure leaves the last report whole."""
    runs = load_runs(study, records)
    tables = make_tables(study, runs, paper)
    pictures = make_pictures(study, runs, paper, unfinished or {})
    every_table = [table for pair in tables for table in (pair.ours, pair.comparison) if table]
    table_files = {
        f"{table.name}.{suffix}": render(replace(table, study=study.name))
        for table in every_table
        for suffix, render in FORMATS.items()
    }
    figure_files = {
        f"{picture.name}.{suffix}": content
        for picture in pictures
        for suffix, content in picture.files.items()
    }
    summaries = {
        "metrics.csv": metrics_csv(runs),
        "curves.csv": curves_csv(runs),
        "summary.json": summary_json(study, without_losers(study, runs)),
        "report.html": report_html(study, runs, tables, pictures, paper),
    }
    _replace_files(study.results / "tables", table_files)
    _replace_files(study.figures, figure_files)
    for name, content in summaries.items():
        write_atomically(study.results / name, content)


def make_tables(study: Study, runs: Runs, paper: PaperReport) -> list[Compared]:
    """Make the tables that the study has planned runs for: its paper's, and then the general ones."""
    shown = without_losers(study, runs)
    tables = [table for make in paper.tables for table in make(study, _of_paper(study, shown))]
    tables += tabulate_all(study, [accuracy_table(shown)], lambda layout: None)
    further = ladder_table(study, shown), paired_table(study, shown), sweep_table(study, runs)
    tables += [Compared(table) for table in further if table]
    audited = shown.where(lambda run: run.test_spec.measures("audit"))
    return tables + tabulate_all(study, [audit_table(audited), measured_table(shown)], lambda layout: None)


def make_pictures(study: Study, runs: Runs, paper: PaperReport, unfinished: Histories) -> list[Picture]:
    def with_sources(of_trainings: Picture) -> Picture:
        """The page links a picture to the study's own runs, of which several may share a training."""
        trainings = {run.identity for run in of_trainings.runs.planned}
        return replace(of_trainings, runs=runs.where(lambda run: run.identity in trainings))

    shown = without_losers(study, runs)
    with house_style():
        return [
            *(picture for draw in paper.figures for picture in draw(study, _of_paper(study, shown))),
            *ladder_figure(study, shown, paper.published_accuracies),
            *map(with_sources, episode_figures(study, shown.as_trained(), paper.episode_numbers)),
            *map(with_sources, learning_curves(study, runs, unfinished)),
        ]


def _of_paper(study: Study, runs: Runs) -> Runs:
    """Keep the runs that a paper's tables have a place for. The general tables show them all."""
    first_ways = runs.first_ways()

    def has_place(run: Run) -> bool:
        usual_ways = study.paper.shows_ways or run.settings.task.ways == first_ways[run.settings.dataset]
        return usual_ways and not any(option.startswith(TRANSFER_WORDS) for option in run.options)

    return runs.where(has_place)


def _replace_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Write `files`, and delete those that the last report made and this one does not."""
    listing = folder / MADE_FILE
    earlier = (
        listing.read_text(encoding="utf-8").splitlines() if listing.exists() else _unlisted_tables(folder)
    )
    for name, content in files.items():
        write_atomically(folder / name, content)
    for path in folder.glob("*"):
        if path.name in earlier and path.name not in files:
            path.unlink()
    write_atomically(listing, "".join(f"{name}\n" for name in sorted(files)))


def _unlisted_tables(folder: Path) -> list[str]:
    """Name the tables that format 1's report made. It kept no list, but its LaTeX starts as no other does."""
    ours = [
        path.stem
        for path in folder.glob("*.tex")
        if format1.TABLE_NAME.fullmatch(path.stem) and path.read_bytes().startswith(b"% Compiles alone. Or")
    ]
    return [f"{name}.{suffix}" for name in ours for suffix in FORMATS]
