"""A grid's ways, sweeps and further tests, and what the report makes of them."""

import json
from pathlib import Path

import pytest
from synthetic_runs import finish, outputs, plan_study, tables_of, texts, write_report

from pc.util.errors import UserError

FREE = ["simpleshot", "tim", "logistic"]


def test_methods_with_no_training_share_one_run_at_any_ways_and_shots():
    sweep = {"methods": ["alpha_tim"], "sweep": {"head.options.alpha": [2, 5]}}
    grids = {
        "free": {"methods": FREE},
        "swept": sweep,
        "ridge": {"methods": ["ridge"], "variants": ["pretrained"]},
    }
    study = plan_study(grids, datasets=["mini_imagenet"], ways=[5, 10], shots=[1, 5], seeds=[0, 1])
    assert len({run.name for run in study.runs}) == 6 * 4 * 2
    assert {(run.trained.method, run.trained.seed) for run in study.runs} == {
        ("pretrain", 0),
        ("pretrain", 1),
    }
    assert len({run.identity for run in study.runs}) == 2
    assert all(run.test_spec.applied_to(run.trained) == run.settings for run in study.runs)


def test_grids_with_other_ways_share_it_too():
    study = plan_study(
        {"few": {"methods": ["logistic"], "ways": [3, 20]}, "usual": {"methods": FREE}}, seeds=[0]
    )
    assert len(study.runs) == 4 and {run.trained.task.ways for run in study.runs} == {3}


def test_a_sweep_over_backbones_has_one_winner():
    grid = {"methods": ["protonet"], "sweep": {"backbone.name": ["conv4", "resnet"]}}
    study = plan_study({"main": grid}, seeds=[0], paper=None)
    for run, on_val in zip(study.runs, (60, 70), strict=True):
        finish(run, on_val=on_val)
    assert [row[2] for row in texts(tables_of(study)["sweep"])] == ["", "chosen"]


def test_an_episodic_method_can_start_from_the_shared_run():
    start = {
        "train": {"start_from": "mini_imagenet", "start_method": "pretrain"},
        "backbone": {"filters": 64},
    }
    grids = {"free": {"methods": FREE}, "tuned": {"methods": ["feat"], "set": start}}
    study = plan_study(grids, datasets=["mini_imagenet"], shots=[1, 5], seeds=[0])
    assert [run.parents for run in study.runs[-2:]] == [(study.runs[0].name,)] * 2


def test_a_grids_tests_share_its_training_and_say_what_it_was():
    tests = {"datasets": ["omniglot", "mini_imagenet"], "ways": [5], "methods": ["maml", "logistic"]}
    study = plan_study({"main": {"methods": ["maml"], "ways": [5], "test": tests}}, seeds=[0])
    assert len({run.identity for run in study.runs}) == 1
    assert [(run.settings.dataset, run.settings.task.queries, run.options) for run in study.runs] == [
        ("omniglot", 1, ()),
        ("omniglot", 1, ("backbone_of_maml",)),
        ("mini_imagenet", 15, ("trained_on_omniglot",)),
        ("mini_imagenet", 15, ("trained_on_omniglot", "backbone_of_maml")),
    ]
    for run in study.runs:
        finish(run)
    tables = tables_of(study)
    assert [row[0] for row in texts(tables["table2"])] == ["MAML++"] and len(texts(tables["accuracy"])) == 4


@pytest.mark.parametrize("paper", [None, "protocontext", "enhanced-protonet"])
def test_each_count_of_ways_has_its_own_block_and_its_own_bold(paper):
    study = plan_study({"main": {"methods": ["protonet", "tim"]}}, ways=[5, 10], seeds=[0], paper=paper)
    for run in study.runs:
        finish(run, 90 - run.settings.task.ways + (run.settings.method == "tim"))
    write_report(study)
    rows = [
        (title, row[1].text[:4], row[1].bold, row[2].text[:4])
        for title, row in tables_of(study)["accuracy"].rows()
    ]
    assert rows == [
        ("Omniglot, 5-way 1-shot", "85.0", False, "85.0"),
        ("Omniglot, 5-way 1-shot", "86.0", True, "–"),
        ("Omniglot, 10-way 1-shot", "80.0", False, "80.0"),
        ("Omniglot, 10-way 1-shot", "81.0", True, "–"),
    ]
    by_task = json.loads(outputs(study)["summary.json"])["omniglot"]
    assert [each["tim"] for each in by_task.values()] == [86, 81]
    if paper == "protocontext":
        assert [row[1][:5] for row in texts(tables_of(study)["table2"])] == ["85.0 ", "*86.0"]


def paired(**settings):
    study = plan_study(
        {"main": {"methods": ["protonet", "simpleshot", "tim"]}}, seeds=[0], paper=None, **settings
    )
    for run, accuracy in zip(study.runs, (50, 60, 70), strict=True):
        alone = 46 if accuracy == 50 else accuracy
        by_protocol = {"transductive": accuracy, "inductive": alone}
        finish(run, lambda steps, protocol, head, of=by_protocol: of[protocol], unbalanced=accuracy / 3)
    return [row[:3] for row in texts(tables_of(study)["paired"])]


def test_the_baseline_and_the_protocol_can_be_chosen():
    protonet = "Prototypical Networks"
    assert paired() == [["SimpleShot", protonet, "+10.0"], ["TIM", protonet, "+20.0"]]
    assert paired(baseline="simpleshot", protocol="inductive") == [[protonet, "SimpleShot", "−14.0"]]
    assert [row[2] for row in paired(baseline="tim", measure=["unbalanced"])] == [
        "−20.0",
        "−10.0",
        "−6.7",
        "−3.3",
    ]


def test_a_sweeps_winner_is_chosen_on_validation_and_only_when_all_are_finished():
    grid = {"methods": ["protonet"], "sweep": {"train": {"rate": [0.001, 0.003]}, "inner.rate": [1, 2]}}
    study = plan_study({"main": grid}, seeds=[0, 1], paper=None)
    assert len(study.runs) == 4  # it has no inner rate
    # The first is better on test, and has the best single seed on validation.
    for run, on_test, on_val in zip(study.runs, (90, 90, 70, 70), (80, 50, 66, 66), strict=True):
        assert texts(tables_of(study)["accuracy"])[0][1] == "missing"
        finish(run, on_test, on_val=on_val)
    tables = tables_of(study)
    assert texts(tables["accuracy"]) == [
        ["Prototypical Networks [train.rate=0.003]", "70.0 ± 0.0", "70.0 ± 0.0"]
    ]
    assert [row[::2] for row in texts(tables["sweep"])] == [
        ["train.rate=0.001", ""],
        ["train.rate=0.003", "chosen"],
    ]


def test_a_users_method_replaces_the_built_in_one_of_its_name_and_is_told_apart():
    Path("own.py").write_text("")
    Path("params.yaml").write_text("methods: {tim: {head: {code: 'own.py:Mine'}}}")
    study = plan_study({"main": {"methods": ["protonet", "tim"]}}, seeds=[0], paper=None)
    settings = study.runs[1].settings
    assert not (settings.train.supervised or settings.head.transductive or settings.head.options)
    for run in study.runs:
        finish(run, lambda steps, protocol, head: 70 if protocol == "transductive" else 40)
    table = tables_of(study)["paired"]
    assert texts(table)[0][0] == "tim" and "set head.transductive" in table.caveats[0]


@pytest.mark.parametrize(
    ("grid", "study", "message"),
    [
        ({"sweep": {"train.rate": 0.1}}, {}, "needs a list"),
        ({"sweep": {"task.queries": [1, 2]}}, {}, "validation cannot choose"),
        ({"sweep": {"train.rat": [1]}}, {}, "rate"),
        ({"sweep": {"train.rate": [1, 2]}, "datasets": ["omniglot_minimal1"]}, {}, "no validation classes"),
        ({"ways": [5], "set": {"task": {"ways": 3}}}, {}, "not from both"),
        ({"methods": ["maml"], "test": {"ways": [5]}}, {}, "exactly 20 classes"),
        ({"test": {"methods": ["anil"]}}, {}, "needs training of its own"),
        ({"methods": ["ridge"], "sweep": {"head.options.penalty": [1, 0]}}, {}, "above 0"),
        ({"methods": ["tim"], "sweep": {"head.options.steps": [-1]}}, {}, "from 0 up to 100,000"),
        (
            {"sweep": {"head.options.alpha": [2, 7]}, "test": {"methods": ["alpha_tim"]}},
            {},
            "either method's",
        ),
        (
            {"variants": ["pretrained"], "set": {"head": {"distance": "kl", "projection": 8}}},
            {},
            "no variances",
        ),
        ({}, {"baseline": "tim"}, "baseline"),
        ({"sweep": {"train.iterations": [*range(400)], "train.tasks": [*range(400)]}}, {}, "at most"),
    ],
)
def test_a_grid_that_cannot_be_run_says_why(grid, study, message):
    with pytest.raises(UserError, match=message):
        plan_study({"main": {"methods": ["protonet"]} | grid}, **study)
