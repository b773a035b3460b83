"""The plain scores on validation classes, by which a sweep's winner is chosen."""

from pc.evaluation.accuracy import scores_on
from pc.evaluation.contract import Measurement
from pc.execution.loop import Measures
from pc.runs.scores import Evaluation


class ValidationScores(Measurement):
    def record(self, found: Measures, evaluation: Evaluation) -> None:
        evaluation.validation_scores = scores_on(self.test, "val")
