"""The plain scores on test classes, for the chosen run of a study that is scored on validation ones."""

from pc.evaluation.accuracy import scores_on
from pc.evaluation.contract import Measurement
from pc.execution.loop import Measures
from pc.runs.scores import Evaluation


class FinalScores(Measurement):
    def record(self, found: Measures, evaluation: Evaluation) -> None:
        evaluation.final_scores = scores_on(self.test, "test")
