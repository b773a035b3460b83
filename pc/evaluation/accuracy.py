"""The measurement that every test takes: the right answers at each count of steps, under both protocols."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from pc.config.settings import Scored
from pc.data.episodes import Episode
from pc.data.tasks import Task
from pc.evaluation.answers import Answers, Question, answer_all
from pc.evaluation.contract import Measurement, take
from pc.evaluation.model_test import ModelTest
from pc.execution.loop import Measures
from pc.methods import losses
from pc.methods.learner import Answer, Learner
from pc.runs.scores import Evaluation, Score, score_name
from pc.util.errors import UserError


class Accuracy(Measurement):
    def __init__(self, test: ModelTest, random_head: bool = False) -> None:
        super().__init__(test)
        self.random_head = random_head  # whether the test has replaced the model's own head

    def questions(self) -> list[Question]:
        test = self.test
        return [(steps, protocol) for steps in test.spec.steps for protocol in test.settings.protocols]

    def of_task(self, learner: Learner, task: Task, answers: Answers) -> Measures:
        logits = torch.stack([answers[question].logits for question in self.questions()])
        return {
            "correct": losses.correct(logits, task.query_targets),
            "overflows": (~logits.isfinite()).flatten(1).sum(1),
        }

    def record(self, found: Measures, evaluation: Evaluation) -> None:
        """Leave out a score that overflowed. If it is the model's as it was trained, that is an error."""
        settings = self.test.settings
        for column, (steps, protocol) in enumerate(self.questions()):
            name = score_name(steps, protocol, self.random_head)
            overflowed = int(found["overflows"][:, column].count_nonzero())
            if overflowed and steps == settings.steps and not self.random_head:
                raise UserError(
                    f"The model has no {name}: its logits are not finite in {overflowed} of "
                    f"{len(self.test.numbers)} episodes. Train it with a lower rate."
                )
            if overflowed:
                evaluation.not_finite.append(name)
                continue
            score = Score(
                steps=steps,
                protocol=protocol,
                random_head=self.random_head,
                queries=settings.task.ways * settings.task.queries,
                correct=found["correct"][:, column].tolist(),
            )
            evaluation.scores.append(score)


def scores_on(test: ModelTest, split: Scored) -> list[Score]:
    """Give the model's plain scores on another split."""
    spec = test.spec.model_copy(update={"split": split, "steps": (test.settings.steps,)})
    test = replace(test, spec=spec)
    return take(test, [Accuracy(test)]).scores


def accuracy_on(test: ModelTest, draw: Callable[[int], Episode]) -> Tensor:
    """Give the model's accuracy in each of these episodes, with their queries together."""

    def score(learner: Learner, task: Task) -> Measures:
        answers = answer_all(learner, test.members, task, [test.as_trained])
        return {"accuracy": percent(answers[test.as_trained], task)}

    return test.run(score, draw)["accuracy"]


def percent(answer: Answer, task: Task) -> Tensor:
    right = 100 * losses.correct(answer.logits, task.query_targets) / len(task.queries)
    return torch.where(answer.logits.isfinite().all(), right, torch.nan)
