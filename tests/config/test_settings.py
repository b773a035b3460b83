"""The shipped settings, and the layers that are laid over them."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from dvc.utils.hydra import apply_overrides
from project import ROOT
from samples import (
    small,
)
from settings_samples import SHIPPED, expand, refusal, written

from pc.config.layers import flatten, read_layer
from pc.config.params import load_params
from pc.config.shipped import shipped_settings
from pc.util.errors import UserError

# What the release that shipped released_params.yaml made of it: each study's count of runs, and their digest.
ADDED_SINCE = {
    "augment": {"crop"},
    "backbone": {"revision"},
    "head": {"built_in", "maps", "transductive"},
    "train": {"start_method", "hard_tasks", "supervised", "images"},
}
RELEASED = {
    "demo": (26, "e781808c79"),
    "omniglot-quick": (10, "9d69678c11"),
    "omniglot-cpu": (27, "71cb78f14a"),
    "readings": (17, "f18d736cae"),
    "best": (11, "29c3b47798"),
    "omniglot": (50, "276e6c8178"),
    "paper": (236, "0e74f3de82"),
    "smoke": (84, "969b3f8fb4"),
    "enhanced-protonet": (244, "5e90f9683d"),
    "enhanced-protonet-quick": (54, "67738214c9"),
}


def test_the_starting_file_repeats_the_shipped_settings():
    shipped = dict(flatten(shipped_settings()))
    starting = dict(flatten(read_layer(ROOT / "params.yaml")))
    assert {"study", "device"} <= starting.keys()
    assert starting == {key: shipped[key] for key in starting}
    assert load_params(ROOT / "params.yaml") == load_params()


def test_a_study_replaces_the_shipped_one_only_if_it_has_grids():
    shipped = load_params().studies["demo"]
    assert written("studies: {demo: {seeds: [7]}}").studies["demo"] == shipped.model_copy(
        update={"seeds": [7]}
    )
    own = written("studies: {demo: {datasets: [mnist], grids: {one: {methods: [maml]}}}}").studies["demo"]
    assert list(own.grids) == ["one"] and own.set == {} and not own.demo
    assert load_params(Path("absent.yaml")).studies["demo"] == shipped


def test_the_released_file_gives_the_runs_that_it_gave():
    params, found = load_params(ROOT / "tests/config/released_params.yaml"), {}
    for name in RELEASED:
        runs = [run.model_dump(exclude=ADDED_SINCE) for run in expand(params, params.studies[name])]
        found[name] = len(runs), hashlib.sha256(json.dumps(runs, sort_keys=True).encode()).hexdigest()[:10]
    assert found == RELEASED


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n", "defaults:\nvariants:\nstudies:\n"])
def test_a_file_that_says_nothing_changes_nothing(text):
    assert written(text) == SHIPPED


def test_the_manual_s_short_study_is_a_whole_file():
    manual = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    params = written(re.search(r"```yaml\n(study: mine.*?)```", manual, re.S)[1])
    runs = expand(params, params.studies["mine"])
    assert len(runs) == 2 * 3 * 2 * 2 and {run.train.iterations for run in runs} == {5000}


def test_defaults_prints_a_file_that_changes_nothing(command):
    assert written(command("defaults")) == SHIPPED
    # Unset keys would fall back to the shipped ones, so the file must also hold them all.
    assert read_layer(Path("params.yaml")) == shipped_settings()


def test_dvc_can_set_what_the_manual_says():
    Path("params.yaml").write_bytes((ROOT / "params.yaml").read_bytes())
    changes = ["studies.demo.set.train.iterations=300", "defaults.inner.rate=1e-2", "study=2024"]
    apply_overrides("params.yaml", [*changes, "+studies.omniglot.seeds=[7]"])
    params = load_params()
    assert params.study == "2024" and params.studies["omniglot"].seeds == [7]
    runs = expand(params, params.studies["demo"])
    assert {run.train.iterations for run in runs} == {300}
    assert {run.inner.rate for run in runs if run.inner} == {0.01}


@pytest.mark.parametrize(
    ("method", "assignment", "message"),
    [
        ("protonet", "head.distance=kl", "needs a `projection`"),
        ("maml", "head.distance=cosine", "are for protonet"),
        ("protonet", "backbone.tune=none", "conv4"),
        ("protonet", "backbone.name=efficientnet_b0", "Did you mean 'efficientnet-b0'"),
        ("protonet", "backbone.timm=hf-hub:some/model", "backbone.timm"),
    ],
)
def test_parts_that_do_not_fit_are_refused(method, assignment, message):
    with pytest.raises(UserError, match=message):
        small(method, assignment)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("{paper: protocontex}", "Unknown paper 'protocontex'. Did you mean 'protocontext'?"),
        ("{measure: [audits]}", "Unknown measurement 'audits'. Did you mean 'audit'?"),
        (
            "{datasets: [glyphs], grids: {g: {methods: [maml], reports: [lader]}}}",
            "Unknown report 'lader'. Did you mean 'ladder'?",
        ),
    ],
)
def test_an_unknown_paper_measurement_or_report_gets_the_nearest_name(study, message):
    assert message in refusal(f"studies: {{demo: {study}}}")
