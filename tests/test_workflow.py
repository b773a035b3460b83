"""Snakemake and DVC, for real, on a study of two very short runs."""

import csv
import json
import os
import re
import shutil
import signal

import pytest
from project import Project, finish, one_long_run, tiny_with, wait_for


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("finished") / "project")
    assert "Study tiny: 2 runs" in project.run("snakemake all")
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


def test_a_study_leaves_the_documented_files(finished):
    rows = list(csv.DictReader(finished.metrics().splitlines()))
    columns = "dataset,method,variant,ways,shots,steps,seed,protocol,accuracy,ci95,episodes,run"
    assert ",".join(rows[0]) == columns and len(rows) == 4
    for name in ("tables/table2.csv", "tables/table2.md", "tables/table2.tex", "report.html"):
        assert (finished.folder / "results/tiny" / name).stat().st_size
    run = rows[-1]["run"]
    assert {"model.safetensors", "run.json", "history.csv"} < {
        path.name for path in (finished.folder / run).iterdir()
    }
    again = json.loads(finished.run(f"pc evaluate {run} --json"))
    assert [{key: str(value) for key, value in row.items()} for row in again] == rows[-2:]
    assert "2 done, 0 waiting" in finished.run("pc plan")


def test_touching_every_file_reruns_nothing(project):
    for age, path in enumerate(sorted(project.folder.rglob("*"), reverse=True)):
        os.utime(path, (1e9 + age, 1e9 + age))  # data/ ends up newer than runs/
    assert "Nothing to be done" in project.run("snakemake all")


def test_comments_commands_and_plots_train_nothing(project):
    project.edit("pc/methods/learner.py", '"""Every method,', '# A comment.\n\n"""Each method,')
    project.edit("pc/cli.py", "is finished", "is done")
    project.edit("workflow/rules/runs.smk", "2>&1", " 2>&1")
    assert project.jobs() == {}
    project.edit("pc/report/build.py", "def write_report", "DPI = 1\n\n\ndef write_report")
    assert project.jobs() == {"report": 1}


@pytest.mark.parametrize(
    ("changes", "jobs"),
    [
        (tiny_with(seeds=[0, 1]), {"train": 2}),
        ({"methods": {"protocontext_head": {"head": {"xavier": False}}}}, {"train": 1}),
        (tiny_with(set={"test": {"episodes": 5}}), {"evaluate": 2}),
    ],
    ids=["a seed", "one method", "more test episodes"],
)
def test_a_changed_setting_reruns_only_what_it_affects(project, changes, jobs):
    before = project.records()
    project.configure(changes)
    assert project.jobs() == jobs | {"report": 1}
    if "evaluate" in jobs:
        project.run("snakemake all")
        assert project.records() == before and project.metrics().count(",5,runs/") == 4


def test_an_edited_table_is_made_again(project):
    project.edit("results/tiny/metrics.csv", "protonet", "edited")
    assert project.jobs() == {"report": 1}


def test_new_numerical_code_retrains_unless_pinned_and_deletes_nothing_unasked(project):
    before = project.records()
    code = json.loads(next(iter(before.values())))["code"]
    project.edit("pc/methods/losses.py", "min=1e-12", "min=1e-11")
    assert project.jobs() == {"train": 2, "report": 1}
    assert f"Older code made 2 of these runs. `pin_code: {code}`" in project.run("pc plan")
    assert "2 runs are not needed" in project.run("pc clean")

    project.configure({"pin_code": code})
    assert "Deleted 0 runs" in project.run("pc clean --delete")
    project.run("snakemake all")
    assert project.records() == before
    assert "pin_code" in (project.folder / "results/tiny/report.html").read_text()

    project.configure({"pin_code": None})
    run = next(project.folder.glob("runs/*/*"))
    backup = shutil.copytree(run, project.folder / "runs/backup" / run.name)
    assert "Deleted 2 runs" in project.run("pc clean --delete")
    assert project.jobs() == {"train": 2, "report": 1} and list(project.folder.glob("runs/*/*")) == [backup]


def test_another_training_of_a_run_is_never_mixed_with_ours(project):
    """As when `dvc pull` brings a colleague's, made on a GPU."""
    run = next(project.folder.glob("runs/*/protonet*"))
    project.edit(run / "run.json", "1 thread", "a GPU")
    next(run.glob("test-*.json")).unlink()
    assert project.jobs() == {"evaluate": 1, "report": 1}
    project.run("snakemake runs")
    assert "a GPU" in project.records()[run.name] and project.jobs().keys() <= {"report"}


def test_a_queued_job_refuses_code_that_has_changed(project):
    shutil.rmtree(project.folder / "runs")
    shutil.rmtree(project.folder / "scratch/runs")
    project.edit("pc/methods/losses.py", "min=1e-12", "min=1e-11")
    job = next(project.folder.glob("scratch/jobs/glyphs/*/*.json"))
    assert "The code has changed" in project.run(f"pc job run {job}", succeeds=False)
    assert project.models() == {}


def test_a_failed_run_is_named_and_the_rest_is_reported(project):
    failing = {"methods": ["maml"], "set": {"inner": {"rate": 1e38}}}
    project.configure(tiny_with(grids={"a_failure": failing, "later": {"methods": ["pca"]}}))
    output = project.run("snakemake all --cores 1", succeeds=False)
    ending = output[output.index("Failed: glyphs/maml-5way-1shot-seed0-") :]
    assert "log: logs/glyphs/maml-" in ending and "Training diverged" in ending
    assert ",pca," in project.metrics() and ",maml," not in project.metrics()
    assert "missing" in (project.folder / "results/tiny/tables/table2.md").read_text()
    assert "3 done, 0 waiting, 0 running, 1 failed" in project.run("pc plan")


def test_snakemakes_own_report(project):
    project.run("snakemake --report workflow.html")
    assert "table2" in (project.folder / "workflow.html").read_text()


@pytest.mark.parametrize(
    ("config", "message"),
    [("study=nope", "Unknown study 'nope'"), ("seeds=1", "--config takes study and device")],
)
def test_bad_config_is_named(finished, config, message):
    assert message in finished.run(f"snakemake all --config {config}", succeeds=False)


def test_dvc_and_snakemake_in_any_order(tmp_path):
    project = Project.create(tmp_path / "project", tiny_with(grids={"accuracy": {"methods": ["protonet"]}}))

    def commit():
        project.run("git add --all")
        project.run("git commit --message results")

    project.run("git init")
    project.run(f"dvc remote add --default store {tmp_path / 'remote'}")
    project.run("dvc repro")
    assert "up to date" in project.run("dvc repro") and project.jobs() == {}
    assert "protonet" in project.run("dvc metrics show")
    project.run("dvc plots show")
    assert "val_accuracy" in (project.folder / "dvc_plots/index.html").read_text()
    commit()
    project.run("dvc push")

    project.run(f"git clone . {tmp_path / 'clone'}")
    clone = Project(tmp_path / "clone")
    clone.run("dvc pull")
    assert clone.models() == project.models()
    assert "up to date" in clone.run("dvc repro") and clone.jobs().keys() <= {"report"}

    # Snakemake makes a run that DVC has not recorded. DVC's checkout deletes it, and it must come back.
    project.configure(tiny_with(seeds=[0, 1]))
    assert "studies.tiny.seeds" in project.run("dvc params diff")
    project.run("snakemake runs")
    before = project.records()
    project.run("git checkout params.yaml")
    project.run("dvc exp run -S studies.tiny.set.test.episodes=7")
    assert len(before) == 2 and project.records() == before
    assert ",7,runs/" in project.metrics()
    assert "protonet" in project.run("dvc metrics diff")


def test_killing_snakemake_loses_nothing(tmp_path):
    undisturbed = Project.create(tmp_path / "undisturbed", one_long_run(400))
    undisturbed.run("snakemake runs")
    project = Project.create(tmp_path / "project", one_long_run(400))
    shutil.copytree(undisturbed.folder / "data", project.folder / "data")

    # With its jobs, then alone: the job that it leaves behind must not share the run with a new one.
    for kill in (os.killpg, os.kill):
        saved, snakemake = project.checkpoint_time(), project.start("snakemake runs")
        wait_for(lambda saved=saved: project.checkpoint_time() > saved)
        kill(snakemake.pid, signal.SIGKILL)
        snakemake.wait()
    finish(project.start("snakemake runs"))
    assert project.models() == undisturbed.models() != {}


def test_a_run_waits_for_the_runs_that_it_starts_from(project):
    later = {"methods": ["protonet"], "variants": ["later"]}
    project.configure(
        tiny_with(grids={"later": later}) | {"variants": {"later": {"train": {"start_from": "glyphs"}}}}
    )
    project.configure(tiny_with(seeds=[1]))
    started = re.findall(r"Training \S+ (\S+)", project.run("snakemake runs"))
    assert [label.startswith("later") for label in started] == [False, False, True]
    (child,) = (record for record in map(json.loads, project.records().values()) if record["parents"])
    assert len(child["parents"]) == 2 and child["started_from"] in child["parents"]
    assert child["started_from"] not in project.run("pc clean") and project.jobs() == {"report": 1}


def test_pretrained_weights_are_fetched_once_and_on_the_submitting_host(project, tmp_path):
    project.configure(tiny_with(set={"backbone": {"name": "resnet-18"}}))
    project.environment |= {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    assert project.jobs() == {"weights": 1, "train": 2, "report": 1}
    output = project.run("snakemake all", succeeds=False)
    assert "Cannot download the weights of resnet-18" in output and "Training" not in output
