"""From episodes to scores."""

import copy
import math

import pytest
import torch
from reference import paper_logits
from samples import (
    SHAPE,
    TRAINED,
    evaluated,
    plain_task,
    small,
    trainer_for,
)

from pc.methods.assembly import initial_weights
from pc.runs.scores import Score


def test_a_score_that_overflowed_is_left_out_and_named():
    settings = small("maml", "inner.rate=1e38")
    evaluation = evaluated(settings, [initial_weights(settings, SHAPE)], steps=(0, 2))
    assert {score.steps for score in evaluation.scores} == {0}
    assert evaluation.not_finite == ["transductive score after 2 steps", "inductive score after 2 steps"]


@pytest.mark.parametrize("method", TRAINED)
def test_evaluation_and_validation_change_no_state(method):
    settings = small(method)
    trainer = trainer_for(settings)
    trainer.step()
    trainer.validate()  # which sets a pretrained run's statistics
    weights, generator = copy.deepcopy(trainer.progress.weights), torch.get_rng_state()
    first = evaluated(settings, [trainer.progress.weights])
    trainer.validate()
    assert evaluated(settings, [trainer.progress.weights]) == first
    torch.testing.assert_close(trainer.progress.weights, weights, rtol=0, atol=0)
    assert all(value.grad is None for value in trainer.progress.weights.values())
    assert torch.equal(torch.get_rng_state(), generator)


@pytest.mark.parametrize("method", ["maml", "protomaml", "protocontext_prototypes", "protocontext_head"])
def test_one_trajectory_equals_ten_evaluations(method):
    settings = small(method, "inner.steps=2")
    members = [initial_weights(settings, SHAPE)]
    together = evaluated(settings, members, steps=tuple(range(1, 11))).scores
    assert together == [
        score for n in range(1, 11) for score in evaluated(settings, members, steps=(n,)).scores
    ]
    assert len({tuple(score.correct) for score in together}) > 2


@torch.no_grad()
def test_an_ensembles_scores_count_the_right_answers_of_its_mean_logits():
    settings = small("protocontext_prototypes")
    members = [initial_weights(small("protocontext_prototypes", seed=seed), SHAPE) for seed in (0, 1)]
    scores = evaluated(settings, members, episodes=12).scores
    assert [(score.protocol, len(score.correct)) for score in scores] == [
        ("transductive", 12),
        ("inductive", 12),
    ]
    for score in scores:
        for number, found in enumerate(score.correct):
            *task, answers = plain_task(settings, "test", number)
            logits = sum(paper_logits(settings, w, *task, 1, score.protocol == "inductive") for w in members)
            assert found == (logits.argmax(1) == answers).sum()


def test_the_interval_by_hand():
    score = Score(steps=1, protocol="inductive", queries=10, correct=[4, 6, 8, 6])
    assert score.accuracy == 60
    assert score.ci95 == pytest.approx(1.96 * math.sqrt(800 / 3) / 2)
