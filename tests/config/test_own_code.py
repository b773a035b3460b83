"""Methods and backbones from a user's file."""

from pathlib import Path

import pytest
import torch
from reference import PAPERS_METHODS
from samples import (
    CPU,
    INDUCTIVE,
    SHAPE,
    SMALL,
    logits_of,
    random_task,
    trainer_for,
)

import pc
from pc.config.layers import parse_assignments
from pc.config.params import load_params
from pc.methods.assembly import initial_weights, make_learner
from pc.models.kernels import PLAIN
from pc.runs.identity import training_settings
from pc.study.labels import label
from pc.training.checkpoints import load_checkpoint, save_checkpoint

CODE = """\
import math
import torch
from torch import nn

class Centred(nn.Module):
    def __init__(self, features, dropout=0.5):
        super().__init__()
        self.layer, self.dropout = nn.Linear(features, features), nn.Dropout(dropout)

    def forward(self, support, targets, queries):
        return self.layer(self.dropout(2 * queries - queries.mean(0))) @ support.T @ targets

def dense(shape):
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), 8), nn.BatchNorm1d(8), nn.Dropout())
"""
PARAMS = "methods: {mine: {head: {code: 'own.py:Centred'}}}\nbackbones: {dense: {code: 'own.py:dense'}}"


@pytest.fixture(autouse=True)
def own_files():
    Path("own.py").write_text(CODE)
    Path("params.yaml").write_text(PARAMS)


def own(method, *assignments, seed=0):
    return load_params().settings("glyphs", method, parse_assignments([*SMALL, *assignments]), seed=seed)


@pytest.mark.parametrize("method", ["mine", *INDUCTIVE])
@torch.no_grad()
def test_every_method_is_inductive_on_an_own_backbone(method):
    settings = own(method, "backbone.name=dense")
    learner, weights = make_learner(settings, SHAPE, PLAIN), initial_weights(settings, SHAPE)
    task = random_task(settings)
    task = task._make(part.float() for part in task)
    together = logits_of(learner, weights, task, inductive=True)
    alone = logits_of(learner, weights, task._replace(queries=task.queries[:1]), inductive=True)
    torch.testing.assert_close(alone, together[:1], atol=1e-4, rtol=1e-4)
    if method in ("mine", *PAPERS_METHODS):  # of which only ProtoNet never looks at the other queries
        transductive = logits_of(learner, weights, task)
        assert torch.allclose(transductive, together, atol=1e-4) == (method == "protonet")


def test_dropout_follows_the_seed_across_a_resume(tmp_path):
    settings = own("mine", "backbone.name=dense")
    straight, first = trainer_for(settings), initial_weights(settings, SHAPE)
    straight.step()
    save_checkpoint(tmp_path, straight.progress)
    resumed = trainer_for(settings, start=load_checkpoint(tmp_path, CPU))
    for trainer in (straight, resumed):
        torch.rand(3)
        trainer.step()
    torch.testing.assert_close(resumed.progress.weights, straight.progress.weights, rtol=0, atol=0)
    other = initial_weights(own("mine", "backbone.name=dense", seed=1), SHAPE)
    for name in ("method.layer.weight", "backbone.1.weight"):
        assert not torch.equal(first[name], other[name])
        assert not torch.equal(first[name], straight.progress.weights[name])


def test_editing_the_code_renames_its_runs_and_a_comment_does_not():
    before = [training_settings(own(method)) for method in ("mine", "protonet")]
    Path("own.py").write_text(f"# A comment.\n{CODE}")
    assert training_settings(own("mine")) == before[0]
    Path("own.py").write_text(CODE.replace("2 *", "3 *"))
    assert training_settings(own("mine")) != before[0] and training_settings(own("protonet")) == before[1]
    assert "head.options.dropout=0.1" in label(load_params(), own("mine", "head.options.dropout=0.1"))


def test_a_run_is_not_tested_with_code_other_than_it_was_trained_with():
    pc.train("glyphs", "mine", "run", backbone="dense", iterations=1, settings={"train.val_episodes": 2})
    assert len(pc.evaluate("run", episodes=2)) == 2
    Path("own.py").write_text(CODE.replace("2 *", "3 *"))
    with pytest.raises(pc.UserError, match="has changed since run was trained"):
        pc.evaluate("run")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import math", "import maths", "line 1: ModuleNotFoundError"),
        ("import math", "import", "SyntaxError"),
        ("class Centred", "class Centered", "Did you mean 'Centered'"),
        ("support.T", "support[:2]", "line 11: RuntimeError"),
        (" @ targets", "", r"not \(query, class\)"),
        ("Centred(nn.Module)", "Centred", "must name a torch.nn.Module"),
    ],
)
def test_a_fault_in_the_code_is_named(old, new, message):
    Path("own.py").write_text(CODE.replace(old, new))
    with pytest.raises(pc.UserError, match=message):
        trainer_for(own("mine")).step()


MAPS = """\
from torch import nn

class Maps(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.mix = nn.Conv2d(channels, 2, 1)

    def forward(self, support, targets, queries):
        assert support.shape[1:] == (6, 2, 3)
        return self.mix(queries).flatten(1) @ self.mix(support).flatten(1).T @ targets

    def extra_loss(self, support, targets, queries, query_targets):
        return self.mix.bias.sum() * query_targets.sum()
"""


def test_a_method_can_ask_for_maps_and_add_a_loss():
    Path("maps.py").write_text(MAPS)
    settings, shape = own("mine", "head={code: 'maps.py:Maps', maps: true}"), (32, 48, 2)
    learner, weights = make_learner(settings, shape), initial_weights(settings, shape)
    weights["method.mix.bias"] = torch.tensor([1.0, 2.0], requires_grad=True)
    task = random_task(settings, shape)
    task = task._make(part.float() for part in task)
    plain = torch.nn.functional.cross_entropy(logits_of(learner, weights, task), task.query_targets)
    torch.testing.assert_close(learner.meta_loss(weights, task, torch.ones(1))[0], plain + 3 * 6)
