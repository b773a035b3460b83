"""The Omniglot challenge's study, intervals and tables."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from project import ROOT
from scipy.stats import binom
from synthetic_runs import finish, outputs, plan_study, record_file, tables_of, texts, write_report

from pc.config.params import load_params
from pc.papers.omniglot_challenge.binomial import Tally
from pc.study.plan import plan
from pc.util.errors import UserError

NAME = "omniglot-challenge"


@pytest.fixture
def study():
    return plan(load_params(), NAME)


def finish_with_errors(study, dataset, errors, **rest):
    """Finish our model's first seeds, with so many errors in 400 trials."""
    runs = [run for run in study.runs if run.settings.dataset == dataset and "trials" in run.reports]
    for run, wrong in zip(runs, errors, strict=False):
        record = finish(run, study=NAME, **rest)
        for score in record.evaluation.scores:
            score.queries, score.correct = 20, [20 - (episode < wrong) for episode in range(20)]
        record.write(record_file(run, NAME))


def findings(study, block=0):
    return {row[0].text: row[-1].text for row in tables_of(study)["leads"].blocks[block].rows}


@given(st.integers(1, 399))
def test_each_end_of_an_interval_leaves_a_tail_of_a_fortieth(right):
    low, high = Tally(right, 400).interval
    assert binom.sf(right - 1, 400, low / 100) == pytest.approx(0.025)
    assert binom.cdf(right, 400, high / 100) == pytest.approx(0.025)


def test_a_perfect_score_has_an_interval():
    assert Tally(400, 400).interval == pytest.approx((100 * 0.025 ** (1 / 400), 100))


def test_the_study_has_five_seeds_of_two_models_on_three_training_sets(study):
    trained = [run.settings for run in study.runs if run.settings.train.iterations]
    assert (
        len({(each.dataset, each.backbone.name, each.seed) for each in trained}) == len(trained) == 3 * 2 * 5
    )
    assert all(bool(each.train.val_episodes) == (each.dataset == "omniglot_background") for each in trained)


def test_our_cell_is_the_median_seed_and_published_figures_stay_out_of_it(study):
    finish_with_errors(study, "omniglot_background", [9, 3, 0, 4, 2])
    rows = texts(tables_of(study)["trials"])
    assert rows[0] == ["pc's model", "This study", "99.25", "–", "97.8 to 99.8", "9, 3, 0, 4, 2"]
    assert rows[1][2:4] == ["missing", "–"]
    assert ["People", "Lake et al., 2019", "–", "95.5*", "93.0 to 97.3", "–"] in rows
    assert all("–" in row[2:4] for row in rows)


@pytest.mark.parametrize(
    ("errors", "people", "program_learning", "perfect"),
    [
        (0, "ahead", "ahead", "unclear"),
        (3, "ahead", "unclear", "unclear"),
        (12, "unclear", "unclear", "behind"),
    ],
)
def test_a_lead_needs_intervals_that_do_not_overlap(study, errors, people, program_learning, perfect):
    finish_with_errors(study, "omniglot_background", [errors] * 5)
    found = findings(study)
    assert (found["People"], found["Bayesian program learning"]) == (people, program_learning)
    assert (found["Relational model"], found["Full-context ConvARC"]) == (perfect, "not comparable")


def test_no_lead_is_claimed_on_some_seeds_or_on_other_data(study):
    finish_with_errors(study, "omniglot_background", [0] * 4)
    finish_with_errors(study, "omniglot_minimal1", [0] * 5, sample="a sample")
    assert {*findings(study, 0).values(), *findings(study, 1).values()} == {"not comparable"}
    assert list(findings(study, 1)) == ["Bayesian program learning", "People", "Prototypical Networks"]


def test_a_minimal_model_that_starts_from_other_alphabets_claims_nothing():
    grids = {
        "first": {"methods": ["protonet"], "datasets": ["omniglot_background"], "reports": []},
        "then": {"methods": ["protonet"], "variants": ["later"], "reports": ["trials"]},
    }
    later = {"variants": {"later": {"train": {"start_from": "omniglot_background"}}}}
    study = plan_study(grids, later, paper=NAME, datasets=["omniglot_minimal1"])
    for run in study.runs:
        finish(run, 100.0)
    assert set(findings(study).values()) == {"not comparable"}


def test_a_released_params_file_does_not_change_the_study(study):
    released = plan(load_params(ROOT / "tests/config/released_params.yaml"), NAME)
    assert [run.identity for run in released.runs] == [run.identity for run in study.runs]


def test_a_minimal_split_cannot_be_scored_on_validation():
    with pytest.raises(UserError, match="omniglot_minimal1 has no validation classes"):
        plan_study({"one": {"methods": ["protonet"]}}, datasets=["omniglot_minimal1"], split="val")


def test_random_tasks_never_share_the_trials_table():
    grid = {
        "methods": ["protonet"],
        "datasets": ["omniglot_56", "omniglot_background"],
        "reports": ["trials"],
    }
    study = plan_study({"both": grid}, paper=NAME)
    for run in study.runs:
        finish(run, 92.5 if run.settings.dataset == "omniglot_56" else 99.0)
    tables = tables_of(study)
    assert [row[2] for row in texts(tables["trials"]) if row[2] != "–"] == ["99.00"]
    assert [row[2] for row in texts(tables["accuracy"])] == ["92.5 ± 0.0", "99.0 ± 0.0"]


def test_an_unfinished_study_has_a_report(study):
    finish_with_errors(study, "omniglot_minimal2", [8, 6])
    write_report(study)
    files = outputs(study)
    assert "98.00 (2 of 5 seeds)" in files["trials.md"].decode() and files["trials.png"].startswith(
        b"\x89PNG"
    )
