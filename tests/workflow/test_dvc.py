"""DVC, for real, beside Snakemake."""

import shutil

from pictures import write_classes
from project import Project, tiny_with

TRAIN = "pc train --method protonet --iterations 2 --set train.val_episodes=2 --set backbone.filters=4"
NO_STAGE_RAN = "Data and pipelines are up to date"  # a stage's Snakemake also says "up to date"


def test_dvc_and_snakemake_in_any_order(project, tmp_path):
    project.run("git init")
    project.run(f"dvc remote add --default store {tmp_path / 'remote'}")
    project.run("dvc repro")
    assert NO_STAGE_RAN in project.run("dvc repro") and project.jobs() == {}
    assert "protonet" in project.run("dvc metrics show")
    project.run("dvc plots show")
    assert "val_accuracy" in (project.folder / "dvc_plots/index.html").read_text()
    project.commit()
    project.run("dvc push")

    clone = project.clone(tmp_path / "clone")
    clone.run("dvc pull")
    assert clone.models() == project.models() != {}
    assert NO_STAGE_RAN in clone.run("dvc repro") and clone.jobs().keys() <= {"report"}

    # DVC's checkout deletes what it has not recorded: a run from Snakemake, and one that the user named.
    project.configure(tiny_with(grids={"more": {"methods": ["pca"]}}))
    assert "studies.tiny.grids.more" in project.run("dvc params diff")
    project.run("snakemake runs")
    project.run(f"{TRAIN} --dataset glyphs --out runs/mine/protonet-5way-1shot-seed0-2027-01-05")
    before, mine = project.trainings(), project.files("runs/mine/protonet-5way-1shot-seed0-2027-01-05/*")
    project.run("git checkout params.yaml")
    project.run("dvc exp run -S studies.tiny.set.test.episodes=7")
    assert len(before) == 4 and project.trainings() == before
    assert (
        "runs/mine/protonet-5way-1shot-seed0-2027-01-05/model.safetensors" in mine
        and project.files("runs/mine/protonet-5way-1shot-seed0-2027-01-05/*") == mine
    )
    assert ",7,runs/" in project.metrics()
    assert "protonet" in project.run("dvc metrics diff")


def test_only_the_studys_data_is_pushed(project, tmp_path):
    write_classes(project.folder / "private", {f"class {number}": 4 for number in range(15)})
    run = next(project.folder.glob("runs/glyphs/protonet*"))
    project.run(f"pc evaluate {run} --dataset private")
    (private,) = project.folder.glob("data/*/*private-*/images.npy")
    pixels = private.read_bytes()
    shutil.move(private.parent, project.folder / "data/prepared")  # where pc 0.1 kept them

    project.run("git init")
    project.run(f"dvc remote add --default store {tmp_path / 'remote'}")
    project.run("dvc repro")
    project.run("dvc push")
    pushed = {path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()}
    assert {*project.files("data/prepared/glyphs-*/images.npy").values()} < pushed
    assert pixels not in pushed and not any(b"private" in content for content in pushed)
    assert private.read_bytes() == pixels


def test_a_queued_experiment_runs_its_own_copy_of_the_code(project, tmp_path):
    """The live checkout is what Python imports, as after `make install`."""
    (project.folder / "pc/__main__.py").write_text(
        f"import pathlib\npathlib.Path({str(tmp_path / 'ran')!r}).write_text(__file__)\n"
        + (project.folder / "pc/__main__.py").read_text()
    )
    project.commit()
    project.run("dvc exp run --temp data")
    assert "/.dvc/tmp/exps/" in (tmp_path / "ran").read_text()


def test_the_large_folders_may_be_links_to_another_disk(tmp_path):
    linked = ("data", "runs", "scratch/runs", "logs", ".dvc/cache")  # whole folders, and one within another
    project = Project.create(tmp_path / "project", tiny_with(grids={"accuracy": {"methods": ["protonet"]}}))
    for name in linked:
        (tmp_path / "disk" / name).mkdir(parents=True)
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).symlink_to(tmp_path / "disk" / name)
    project.run("git init")
    project.run(f"dvc remote add --default store {tmp_path / 'remote'}")
    project.run("dvc repro")
    project.commit()
    project.run("dvc push")
    project.run("dvc exp run -S studies.tiny.set.test.episodes=7")
    assert all((project.folder / name).is_symlink() for name in linked)
    assert len([*tmp_path.glob("disk/**/runs/glyphs/*/test-*.json")]) >= 2

    clone = project.clone(tmp_path / "clone")
    clone.run("dvc pull")
    assert clone.models() == project.models() != {} and clone.jobs().keys() <= {"report"}
