"""The paper's part of a report."""

from pc.papers.enhanced_protonet.published import CHOSEN_ON_TEST, enhanced_reference
from pc.papers.enhanced_protonet.tables import enhanced_layouts
from pc.report.paper import PaperReport
from pc.report.runs import Runs
from pc.report.tables.comparison import tabulate_all
from pc.report.tables.model import Compared
from pc.study.plan import Study


def tables(study: Study, runs: Runs) -> list[Compared]:
    return tabulate_all(study, enhanced_layouts(runs.scored_under("inductive")), enhanced_reference)


REPORT = PaperReport(
    tables=[tables], rule=CHOSEN_ON_TEST, episode_numbers={"cifar100": 2, "mini_imagenet_224": 3}
)
