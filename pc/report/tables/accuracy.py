"""The plain table that every study gets."""

from pc.config.settings import PROTOCOLS
from pc.report.measurements import PERCENT, accuracy, audited
from pc.report.names import Heading, model_heading
from pc.report.paired import by_task_kind
from pc.report.runs import Case, Runs
from pc.report.tables.layout import Entry, Layout

CAPTION = (
    "Accuracy (%): mean ± sample deviation over seeds. Transductive: a task's queries are classified "
    "together. Inductive: each on its own."
)
UNBALANCED = " Unbalanced: together, with the classes' shares of the queries drawn from Dirichlet(2)."
_SUSPECT_GAP = 5  # points


def accuracy_table(runs: Runs) -> Layout:
    entries = []
    for block, group in by_task_kind(runs):
        for case, seeds in group.by(Case.of).items():
            row = model_heading(case.model)
            for order, protocol in enumerate(PROTOCOLS):
                column = Heading(order, protocol.capitalize())
                entries.append(Entry(block, row, column, case, accuracy(seeds, PERCENT, protocol)))
            if has_unbalanced(seeds):
                column = Heading(len(PROTOCOLS), "Unbalanced")
                entries.append(Entry(block, row, column, case, audited(seeds, PERCENT, "unbalanced")))
    return Layout(
        name="accuracy",
        title="Accuracy",
        caption=CAPTION + UNBALANCED if has_unbalanced(runs) else CAPTION,
        row_kind="Model",
        column_kind="Protocol",
        entries=entries,
        best=max,
        best_in="column",
        caveats=undeclared_transductive(runs),
    )


def has_unbalanced(runs: Runs) -> bool:
    return any(
        result.run.test_spec.measures("unbalanced") and "unbalanced" in result.evaluation.audit
        for result in runs.finished
    )


def undeclared_transductive(runs: Runs) -> list[str]:
    """Warn of a user's method that does far worse on one query at a time."""
    own = runs.where(lambda run: bool(run.settings.head.code)).scored_under("inductive")
    suspects = [
        result.run.settings.method
        for result in own.finished
        if result.score("transductive").accuracy > result.score("inductive").accuracy + _SUSPECT_GAP
    ]
    return [
        f"{method} does far worse on one query at a time. If it needs them together, set head.transductive."
        for method in dict.fromkeys(suspects)
    ]
