"""The paper's part of a report."""

from pc.papers.omniglot_challenge import figure
from pc.papers.omniglot_challenge.entrants import on_trials
from pc.papers.omniglot_challenge.tables import RULE, leads_table, scores_table
from pc.report.paper import PaperReport
from pc.report.runs import Runs
from pc.report.tables.model import Compared
from pc.study.plan import Study


def tables(study: Study, runs: Runs) -> list[Compared]:
    made = [scores_table(study, runs), leads_table(study, runs)] if on_trials(runs) else []
    return [Compared(table) for table in made if table]


REPORT = PaperReport(tables=[tables], figures=[figure.trials_figure], rule=RULE, opening=[figure.NAME])
