"""The parts of the best model together: framing, symmetries, the ResNet, local matching and Muon."""

import math

import pytest
import torch
from reference import PAPERS_METHODS
from samples import (
    CPU,
    RESNET,
    evaluated,
    small,
    square_store,
    trainer_for,
)

from pc.evaluation.scoring import evaluate
from pc.execution.batched import Batched
from pc.execution.self_check import CHECKED_BATCHES
from pc.methods.assembly import initial_weights
from pc.runs.scores import EvaluationSpec
from pc.training.outer_loop import Trainer

INGREDIENTS = (
    "augment={affine: 0.1, elastic: 0.03, symmetries: true}",
    "backbone={centre: true, views: 3}",
    "train={muon: 0.02, weight_decay: 0.03}",
)


@pytest.mark.parametrize("backbone", ["backbone.size=18", RESNET])
@pytest.mark.parametrize("method", [*PAPERS_METHODS, "anil", "frn"])
def test_muon_moves_every_methods_filters_downhill(method, backbone):
    """Without weight decay, which would move them whatever their gradient."""
    settings = small(method, backbone, *INGREDIENTS, "train.weight_decay=0")
    trainer, before = trainer_for(settings, square_store()), initial_weights(settings, (16, 16, 1))
    trainer.step()
    assert math.isfinite(trainer.validate().val_loss)
    progress = trainer.progress
    filters = [name for name, value in before.items() if value.ndim == 4]
    assert len(filters) >= 4
    for name in filters:
        # After one batch, the momentum is a share of the gradient.
        assert ((progress.weights[name] - before[name]) * progress.momentum[name]).sum() < 0
        assert not progress.variance[name].any()  # Adam left them alone


def test_the_gpus_executor_agrees_with_the_loop_on_the_ingredients():
    settings = small("protonet", *INGREDIENTS, "backbone.size=32", "head.distance=local", "train.ways=4")
    store = square_store()
    executor = Batched(settings, store, CPU, compiled=False)
    batched, loop = Trainer(settings, store, executor), trainer_for(settings, store)
    # Until the self-check has passed, the loop may take a batch in the executor's place.
    for _ in range(CHECKED_BATCHES + 1):
        batched.step()
        loop.step()
    torch.testing.assert_close(batched.progress.momentum, loop.progress.momentum, rtol=1e-3, atol=1e-5)

    members, spec = [loop.progress.weights], EvaluationSpec(episodes=8, steps=(0,))
    assert evaluate(settings, members, store, spec, executor) == evaluated(settings, members, store)
    assert executor.name == "batched"
