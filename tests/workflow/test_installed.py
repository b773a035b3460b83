"""The built wheel, away from the checkout, running the commands of the manual."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pictures import picture, write_classes
from project import ROOT, Project, follow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel's own files. Its dependencies are this environment's."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", folder, ROOT], check=True)
    subprocess.run(
        [*pip, "install", *offline, "--target", folder / "site", *folder.glob("*.whl")], check=True
    )
    return folder / "site"


@pytest.fixture
def project(site, tmp_path):
    Project(tmp_path, PYTHONPATH=str(site)).run("pc init my-study")
    project = Project(tmp_path / "my-study", PYTHONPATH=str(site))
    write_classes(project.folder / "examples", {"robin": 2, "wren": 3})
    write_classes(project.folder / "photos", {"a": 1, "b": 1}, first=10)
    return project


def test_the_wheel_is_what_runs_and_init_overwrites_nothing(project, site):
    assert project.run("python -P -c print(__import__('pc').__file__)").startswith(str(site))
    assert re.fullmatch(r"pc \d+\.\d+\.\d+\n", project.run("pc --version"))
    assert "already has params.yaml" in project.run("pc init .", succeeds=False)
    completing = {
        "_PC_COMPLETE": "complete_bash",
        "COMP_WORDS": "pc train --method protoc",
        "COMP_CWORD": "3",
    }
    project.environment |= completing
    assert project.run("pc").split() == ["protocontext_prototypes", "protocontext_head"]


def test_the_page_on_predicting(project):
    *_, from_the_run = follow(project, "predict.md")
    assert pd.read_csv(project.folder / "predictions.csv").label.tolist() == ["robin", "wren"]
    assert (project.folder / "sheet.html").exists() and "photos/b/10.png," in from_the_run


def test_the_page_on_python(project):
    (output,) = follow(project, "python.md")
    assert "photos/b/10.png wren" in output and "torch.Size([25, 1, 28, 28]) torch.Size([10, 5])" in output


def test_the_page_on_own_datasets_and_that_a_changed_image_reruns(project):
    birds = write_classes(project.folder / "birds", {f"class {number}": 4 for number in range(15)})
    rows = [f"{path.relative_to(project.folder)},{path.parent.name}" for path in birds.glob("*/*")]
    (project.folder / "birds.csv").write_text("\n".join(["path,label", *rows]))
    follow(project, "own-dataset.md")
    assert len([*project.folder.glob("data/local/own_birds-*")]) == 1  # the folder and its CSV file
    assert pd.read_csv(project.folder / "results/birds/metrics.csv").accuracy.min() > 60
    assert (project.folder / "figures/birds/episode_birds.png").exists()

    assert "add it or its folder to the `deps`" in project.run("dvc repro", succeeds=False)
    project.edit("dvc.yaml", "    deps:\n", "    deps:\n      - birds\n")
    project.run("dvc repro")
    assert len(project.models()) == 1
    picture(0, 99).save(birds / "class 0/0.png")
    assert re.fullmatch(r"(\w+:\s+changed deps:\s+modified:\s+birds\s+){3}", project.run("dvc status"))
    assert project.jobs() == {"prepare": 1, "train": 1, "report": 1}


def test_the_page_on_own_methods(project):
    _, table, *_, scores = follow(project, "own-method.md")
    accuracy = {
        name: float(number) for name, number in re.findall(r"^\| ([\w ]+) \| \**(\d+\.\d)", table, re.M)
    }
    assert accuracy.keys() == {"Prototypical Networks", "matching"} and min(accuracy.values()) > 70
    assert "matching perceptron on stripes" in scores
    assert len(Path(project.folder, "matching.py").read_text().splitlines()) < 40


def test_the_page_on_comparing(project):
    write_classes(project.folder / "plants", {f"plant {number}": 6 for number in range(10)})
    # Each job takes seconds to start, so one baseline stands for the five.
    _, table, _, scores = follow(
        project, "compare.md", without="simpleshot, logistic, finetune, laplacian_shot, "
    )
    assert len(re.findall(r"^\| [A-Z].* \| nearest \| [+−]", table, re.M)) == 2
    assert "plants, 10-way 2-shot" in table and "trained_on_glyphs on plants, 10-way 2-shot" in scores
    assert len(project.models()) == 1 and project.jobs() == {}
    assert len((project.folder / "params.yaml").read_text().splitlines()) < 20
