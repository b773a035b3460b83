"""What every method must do. A new file in pc/methods/ is held to it with no edit here."""

import statistics

import pytest
import torch
from samples import (
    INDUCTIVE,
    METHODS,
    SHAPE,
    TRAINED,
    assert_same,
    learner_weights_and_task,
    loaded,
    logits_of,
    random_task,
    small,
    trainer_for,
)

from pc.data.tasks import Task
from pc.methods.assembly import initial_weights, make_learner
from pc.models import kernels

every_method = pytest.mark.parametrize("method", METHODS)
on_tasks = pytest.mark.parametrize("method", [name for name in TRAINED if name != "pretrain"])
both_protocols = pytest.mark.parametrize("inductive", [False, True], ids=["transductive", "inductive"])


@every_method
@both_protocols
def test_reordering_the_queries_reorders_the_answers(method, inductive):
    learner, weights, task = learner_weights_and_task(method)
    order = torch.tensor([4, 0, 5, 2, 1, 3])
    reordered = logits_of(learner, weights, task._replace(queries=task.queries[order]), inductive)
    assert_same(reordered, logits_of(learner, weights, task, inductive)[order])


@every_method
@both_protocols
def test_query_labels_cannot_reach_the_logits(method, inductive):
    learner, weights, task = learner_weights_and_task(method, "attention.loss=true")
    unlabelled = logits_of(learner, weights, task._replace(query_targets=None), inductive)
    assert torch.equal(unlabelled, logits_of(learner, weights, task, inductive))


@pytest.mark.parametrize("method", INDUCTIVE)
@torch.no_grad()
def test_only_an_inductive_answer_is_the_same_alone(method):
    learner, weights, task = learner_weights_and_task(method)
    alone = [logits_of(learner, weights, task._replace(queries=query[None]), True) for query in task.queries]
    assert_same(torch.cat(alone), logits_of(learner, weights, task, inductive=True))
    fewer = logits_of(learner, weights, task._replace(queries=task.queries[:3]))
    assert torch.allclose(fewer, logits_of(learner, weights, task)[:3]) == learner.protocols_agree


@every_method
@pytest.mark.parametrize("fill", [None, 0.0, 1.0], ids=["copies", "black", "white"])
@pytest.mark.parametrize("second_order", [False, True])
def test_identical_support_images_give_no_nan(method, fill, second_order):
    learner, _, task = learner_weights_and_task(
        method, "attention.loss=true", f"inner.second_order={second_order}"
    )
    weights = {name: w.requires_grad_() for name, w in initial_weights(learner.settings, (16, 18, 2)).items()}
    support = (
        task.support[:1].expand_as(task.support) if fill is None else torch.full_like(task.support, fill)
    )
    task = type(task)(*(part.float() for part in task._replace(support=support)))
    loss, _ = learner.meta_loss(weights, task, torch.ones(1))
    gradients = torch.autograd.grad(loss, [*weights.values()], materialize_grads=True)
    assert all(
        value.isfinite().all() for value in (loss, *gradients, logits_of(learner, weights, task, True))
    )


def promises_independence(method):
    return getattr(make_learner(small(method), SHAPE), "independent_queries", False)


@pytest.mark.parametrize("method", [*filter(promises_independence, METHODS)])
@torch.no_grad()
def test_independent_queries_is_true_to_its_word(method):
    learner, weights, task = learner_weights_and_task(method)
    support, queries = (
        learner._given(weights, images)
        for images in learner.backbone.prepare(weights, task.support, task.queries)
    )
    fitted = learner.fit(weights, support, task.support_targets)
    alone = torch.cat([learner.classify(weights, fitted, query) for query in queries.split(1)])
    assert_same(learner.classify(weights, fitted, queries), alone)


@on_tasks
def test_vmap_gives_the_losses_and_gradients_of_the_loop(method):
    learner, weights, _ = learner_weights_and_task(method)
    tasks = [random_task(learner.settings, seed=seed) for seed in range(3)]
    last_step = torch.ones(1, dtype=torch.float64)
    vectorised = make_learner(learner.settings, SHAPE, kernels.VMAP)

    def loss(weights, parts):
        return vectorised.meta_loss(weights, Task(*parts), last_step)[0]

    stacked = [torch.stack(parts) for parts in zip(*tasks, strict=True)]
    gradients, losses = torch.vmap(torch.func.grad_and_value(loss), (None, 0))(weights, stacked)
    for number, task in enumerate(tasks):
        expected, _ = learner.meta_loss(weights, task, last_step)
        assert_same(losses[number], expected)
        assert_same(
            [gradients[name][number] for name in weights],
            torch.autograd.grad(expected, [*weights.values()], materialize_grads=True),
        )


@every_method
@torch.no_grad()
def test_vmap_gives_the_logits_of_the_loop(method):
    learner, weights, _ = learner_weights_and_task(method)
    tasks = [random_task(learner.settings, seed=seed) for seed in range(3)]
    vectorised = make_learner(learner.settings, SHAPE, kernels.VMAP)
    stacked = [torch.stack(parts) for parts in zip(*tasks, strict=True)]
    found = torch.vmap(lambda *parts: logits_of(vectorised, weights, Task(*parts)))(*stacked)
    assert_same(found, torch.stack([logits_of(learner, weights, task) for task in tasks]))


def training_loss(trainer):
    """The mean loss of the present weights on the first training tasks."""
    learner = make_learner(trainer.settings, SHAPE)
    weights = trainer.progress.weights
    tasks = [loaded(trainer.settings, "train", number) for number in range(8)]
    return statistics.fmean(learner.meta_loss(weights, task, torch.ones(1))[0].item() for task in tasks)


@on_tasks
def test_training_lowers_the_loss(method):
    trainer = trainer_for(small(method, "train={iterations: 30, rate: 0.01}", "attention.warmup=100"))
    before = training_loss(trainer)
    for _ in range(30):
        trainer.step()
    assert training_loss(trainer) < 0.9 * before
