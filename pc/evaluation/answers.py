"""A model's answers to a task. Every step count and both protocols are read off one inner loop."""

from collections.abc import Collection, Sequence

import torch

from pc.config.settings import Protocol
from pc.data.tasks import Task
from pc.methods.learner import Answer, Learner
from pc.models.kernels import Weights

Question = tuple[int, Protocol]  # after how many steps, and by which protocol
Answers = dict[Question, Answer]


def answer_all(
    learner: Learner, members: Sequence[Weights], task: Task, questions: Collection[Question]
) -> Answers:
    """Give the mean logits over members and views, with the attention of the first."""

    def of_member(weights: Weights, task: Task) -> Answers:
        support, queries = learner.backbone.prepare(weights, task.support, task.queries)
        states = learner.adapt(weights, support, task, max(steps for steps, _ in questions))
        answers: Answers = {}
        for steps, state in enumerate(states):
            if (steps, "transductive") in questions:
                answers[steps, "transductive"] = learner.answer(state, queries)
            if (steps, "inductive") in questions:
                same = answers.get((steps, "transductive")) if learner.protocols_agree else None
                answers[steps, "inductive"] = same or learner.answer(
                    learner.inductive(state, support), queries
                )
        return answers

    views = [task.view(number) for number in range(learner.settings.backbone.views)]
    by_member = [of_member(weights, view) for weights in members for view in views]
    return {
        question: answer._replace(logits=torch.stack([each[question].logits for each in by_member]).mean(0))
        for question, answer in by_member[0].items()
    }
