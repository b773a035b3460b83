"""Testing a run on other data, on other tasks, and by another method."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pictures import picture, write_classes
from PIL import Image
from samples import CPU, PARAMS, noise_store, small

import pc
from pc.config.transfer import with_method
from pc.data.conversion import converted
from pc.data.noise import random_store
from pc.evaluation.run import evaluate_run
from pc.execution.loop import Loop
from pc.runs.scores import EvaluationSpec
from pc.training.run import train_run

SHORT = {"backbone.filters": 6, "train": {"iterations": 3, "val_episodes": 2}, "test.episodes": 6}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for method in ("protonet", "maml", "pretrain"):
            pc.train("glyphs", method, method, settings=SHORT)
        write_classes(Path("photos"), {f"kind {number}": 6 for number in range(3)})
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def scores(rows):
    return [(row.protocol, row.accuracy) for row in rows]


@pytest.mark.parametrize("method", ["simpleshot", "laplacian_shot", "ridge"])
def test_a_method_on_a_pretrained_run_scores_as_its_own_run_does(method):
    """With no validation, a method cannot choose another checkpoint."""
    own = {"train.supervised": True, "train.val_episodes": 0}
    pc.train("glyphs", method, f"own-{method}", ways=7, shots=2, settings=SHORT | own)
    rows = pc.evaluate("pretrain", method=method, ways=7, shots=2)
    assert scores(rows) == scores(pc.evaluate(f"own-{method}"))
    assert len(rows) == (1 if method == "laplacian_shot" else 2)
    label = "backbone.filters=6" + ("+backbone_of_pretrain" if method == "ridge" else "")
    assert {(row.method, row.variant, row.ways) for row in rows} == {(method, label, 7)}


def test_many_tasks_at_once_score_as_the_loop_does(monkeypatch):
    together = pc.evaluate("pretrain", method="finetune", episodes=9, unbalanced=True)
    init = Loop.__init__

    def one_at_a_time(loop, *arguments):
        init(loop, *arguments)
        loop.vectorises = False

    monkeypatch.setattr(Loop, "__init__", one_at_a_time)
    assert pc.evaluate("pretrain", method="finetune", episodes=9, unbalanced=True) == together
    assert together[-1].variant.endswith("unbalanced_queries")


def test_colour_photos_of_another_size_are_fitted_to_a_grey_model(command):
    printed = command("evaluate protonet --dataset photos --shots 2")
    assert "trained_on_glyphs trained_5way_1shot on own_photos, 3-way 2-shot, 6 test episodes" in printed
    assert pc.evaluate("pretrain", dataset="photos")[0].accuracy > 50


def test_classes_that_it_trained_on_are_refused():
    write_classes(Path("birds"), {f"Bird {number}": 3 for number in range(9)})
    trained = pc.train("birds", "protonet", "of-birds", settings=SHORT | {"source.size": 16}).trained_classes
    shutil.copytree("birds", "moved")
    assert pc.evaluate("of-birds", dataset="moved") == pc.evaluate("of-birds")
    assert pc.evaluate("of-birds", dataset="photos")[0].dataset == "own_photos"
    shutil.copytree("photos", "overlapping")
    Path("overlapping/kind 0").rename(Path("overlapping", trained[0].upper()))
    with pytest.raises(pc.UserError, match="was trained on 1 of the 3 test classes of own_overlapping"):
        pc.evaluate("of-birds", dataset="overlapping")
    shutil.rmtree(Path("overlapping", trained[0].upper()))
    shutil.copytree(Path("birds", trained[0]), "overlapping/renamed")
    with pytest.raises(pc.UserError, match="was trained on the images of 'renamed'"):
        pc.evaluate("of-birds", dataset="overlapping")


@pytest.mark.parametrize(
    ("run", "arguments", "message"),
    [
        ("maml", {"ways": 3}, "a head for exactly 5 classes"),
        ("protonet", {"method": "maml"}, "maml needs training of its own"),
        ("protonet", {"method": "relation"}, "only its own training can set"),
        ("protonet", {"method": "simple_shot"}, "simpleshot"),
        ("protonet", {"ways": 1}, "ways"),
        ("protonet", {"ways": 900}, "A task needs 900 classes"),
    ],
)
def test_what_cannot_be_tested_says_why(run, arguments, message):
    with pytest.raises(pc.UserError, match=message):
        pc.evaluate(run, **arguments)


def test_a_gradient_methods_backbone_takes_any_ways_with_another_method():
    (row, _) = pc.evaluate("maml", method="logistic", ways=3)
    assert (row.steps, row.variant) == (0, "backbone.filters=6+trained_5way_1shot+backbone_of_maml")


def test_converted_images_are_pillows_and_take_the_models_normalisation():
    store = random_store((20, 20, 3), classes=3, count=2)
    trained_on = noise_store().manifest.data.model_copy(update={"shape": (16, 18, 1), "mean": (0.1,)})
    found = converted(store, trained_on, small("protonet").backbone, {"test"})
    last = Image.fromarray(store.images[-1]).convert("L").resize((18, 16), Image.Resampling.LANCZOS)
    np.testing.assert_array_equal(found.images[-1, :, :, 0], last)
    assert len(found.images) == 6 and found.manifest.data.mean == (0.1,)
    pretrained = PARAMS.settings(None, "protonet", {"backbone": {"name": "resnet-18"}}).backbone
    assert converted(store, trained_on, pretrained, {"test"}).images is store.images


def test_a_copy_under_another_name_scores_as_the_original(tmp_path):
    from_data = random_store((16, 16, 1), classes=5, count=6)
    settings = small("protonet")
    train_run(settings, from_data, tmp_path / "run", CPU)
    spec = EvaluationSpec(episodes=5, steps=(0,))
    colour = from_data._replace(
        images=from_data.images.repeat(3, 3),
        manifest=from_data.manifest.model_copy(
            update={
                "data": from_data.manifest.data.model_copy(update={"shape": (16, 16, 3), "mean": (0,) * 3})
            }
        ),
    )
    elsewhere = evaluate_run(tmp_path / "run", colour, spec.model_copy(update={"dataset": "copy"}), CPU)
    assert elsewhere.scores == evaluate_run(tmp_path / "run", from_data, spec, CPU).scores


def test_a_transductive_method_labels_all_the_images_together():
    model = pc.load("pretrain", method="pt_map")
    classifier = model.adapt({name: [picture(kind, 0)] for kind, name in enumerate("abc")})
    found = [*classifier.predict([picture(number % 3, 10 + number) for number in range(132)])]
    shares = torch.tensor([[*each.probabilities.values()] for each in found]).mean(0)
    torch.testing.assert_close(shares, torch.full((3,), 1 / 3), atol=0.02, rtol=0)
    assert classifier.leave_one_out() is None
    with pytest.raises(pc.UserError, match="at least as many as there are classes: 3"):
        next(classifier.predict(picture(0, 10)))


def test_another_method_takes_the_inner_loop_out_even_if_its_head_is_the_same():
    trained = small("protomaml", "head={xavier: false, gradient: true}")
    spec = EvaluationSpec(episodes=2, steps=(0,)).testing(trained, with_method(trained, small("protonet")))
    assert spec.applied_to(trained).inner is None


def test_a_backbone_that_another_method_would_misread_is_refused():
    with pytest.raises(pc.UserError, match="learns no statistics"):
        with_method(small("maml", "backbone.name=resnet"), small("protonet"))
    pc.train("glyphs", "hausdorff", "pixels", settings={"train.val_episodes": 0})
    with pytest.raises(pc.UserError, match="has no backbone that simpleshot could use"):
        pc.evaluate("pixels", method="simpleshot")
