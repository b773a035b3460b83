"""`pc predict` and the Python API behind it."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pictures import picture, write_classes
from PIL import Image
from samples import CPU, INDUCTIVE, METHODS

import pc
from pc.config.params import load_params
from pc.data.opening import open_dataset
from pc.methods.assembly import split_episodes

NAMES = ["=1+1", "<b>", "crème 猫"]
SHORT = {"backbone.filters": 6, "train": {"iterations": 3, "val_episodes": 2}, "task.ways": 3}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    write_classes(folder / "support", dict(zip(NAMES, (1, 2, 4), strict=True)))
    write_classes(folder / "queries", dict.fromkeys("012", 2), first=10)
    write_classes(folder / "many", {f"class {number}": 4 for number in range(9)})
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def run_of(method, dataset="many"):
    out = f"{dataset}-{method}"
    pc.train(dataset, method, out, settings=SHORT | ({"source.size": 16} if dataset == "many" else {}))
    return out


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return [*csv.reader(file)]


@pytest.mark.parametrize("method", METHODS)
def test_predictions_are_those_of_the_inductive_test(method):
    """On a test episode's own images. A learned head's rows are given out in another order."""
    run = run_of(method, "glyphs")
    model, store = pc.load(run), open_dataset(load_params(), "glyphs")
    task, episode = next(pc.episodes("glyphs", ways=3)), split_episodes(model.settings, store, "test").draw(0)
    classifier = model.adapt({str(label): [store.images[episode.rows[label]]] for label in range(3)})
    order, learner = [int(name) for name in classifier._order], model.learner
    with torch.no_grad():
        support, queries = learner.backbone.prepare(model.members[0], task.support[order], task.queries)
        *_, state = learner.adapt(model.members[0], support, task, model.settings.steps)
        expected = learner.answer(learner.inductive(state, support), queries).logits.softmax(1)
    found = [
        [each.probabilities[str(n)] for n in order]
        for each in classifier.predict(store.images[episode.rows[3:]])
    ]
    torch.testing.assert_close(torch.tensor(found, device=CPU), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("method", [*INDUCTIVE, "efficientnet-b0"])
def test_an_answer_depends_on_no_other_query_and_on_no_name_or_order(method):
    """The classes have one, two and three images."""
    model = pc.load(run_of(method) if method in METHODS else method)
    support = [[picture(kind, number) for number in range(kind + 1)] for kind in range(3)]
    queries = [picture(number % 3, 10 + number) for number in range(5)]
    first = model.adapt(dict(zip("abc", support, strict=True)))
    second = model.adapt({name: images[::-1] for name, images in zip("xyz", support[::-1], strict=True)})
    together = [[*each.probabilities.values()] for each in first.predict(queries)]
    alone = [[*next(second.predict(query)).probabilities.values()][::-1] for query in queries]
    np.testing.assert_allclose(together, alone, rtol=1e-4)  # a matrix product rounds by a row's place
    np.testing.assert_allclose(np.sum(together, 1), 1, rtol=1e-5)
    assert len({*map(tuple, together)}) == 5


def test_a_messy_folder_gives_the_labels_of_its_clean_twin(command, tmp_path):
    for name in ("support", "queries"):
        shutil.copytree(name, tmp_path / name)
        suffixes = ["JPG", "webp", "Tiff", "HEIC", "bmp", "jpeg", "PNG"]
        for path, suffix in zip(sorted((tmp_path / name).glob("*/*")), suffixes, strict=False):
            exif = Image.Exif()
            exif[0x0112] = 1 if suffix == "bmp" else 3
            turned = Image.open(path).rotate(0 if suffix == "bmp" else 180)
            path.unlink()
            turned.save(path.with_name(f"{path.stem} é.{suffix}"), exif=exif.tobytes())
            for clutter in (".DS_Store", "Thumbs.db", f"._{path.name}", "notes.txt"):
                path.with_name(clutter).write_text("not an image")
    output = command(
        "predict resnet-18 --support support queries --out clean.csv --html sheet.html", stderr=True
    )
    command(f"predict resnet-18 --support {tmp_path}/support {tmp_path}/queries --out messy.csv")
    labels = ["label", "'=1+1", "'=1+1", "<b>", "<b>", "crème 猫", "crème 猫"]
    assert [row[1] for row in table("clean.csv")] == [row[1] for row in table("messy.csv")] == labels
    assert "Leave-one-out accuracy: 100% (6 of 6" in output

    page = Path("sheet.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page
    by_place = sorted(table("clean.csv")[1:], key=lambda row: page.index(row[0]))
    assert [row[2] for row in by_place] == sorted(row[2] for row in by_place)


def test_leave_one_out_equals_adapting_to_the_others():
    model = pc.load(run_of("protomaml"))
    # Classes are mixed up, so that some answers are wrong.
    support = {
        name: [picture(kind, number) for number, kind in enumerate(kinds)]
        for name, kinds in {"a": (0, 0, 1), "b": (1, 1, 2, 0)}.items()
    }
    right = 0
    for name, images in support.items():
        for image in images:
            others = support | {name: [other for other in images if other is not image]}
            right += next(model.adapt(others).predict(image)).label == name
    assert model.adapt(support).leave_one_out() == (right, 7) and 0 < right < 7
    assert model.adapt({name: images[:1] for name, images in support.items()}).leave_one_out() is None


def test_an_unreadable_query_gets_a_row_and_the_rest_are_labelled(command):
    Path("broken.jpg").write_text("no")
    arguments = f"predict {run_of('protonet')} --support support broken.jpg queries gone.png --out some.csv"
    assert "2 of 8 images could not be read" in command(arguments, succeeds=False)
    header, broken, *labelled, gone = table("some.csv")
    assert header == ["image", "label", "probability"] and all(0 < float(row[2]) <= 1 for row in labelled)
    assert broken == ["broken.jpg", "(unreadable: it is not an image in a known format)", ""]
    assert len(labelled) == 6 and "No such file" in gone[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dinov2_small --support support queries", "Did you mean 'dinov2-small'"),
        ("support --support support queries", "is no run folder"),
        ("many-maml --support many queries", "exactly 3 classes, but the support set has 9"),
        ("many-maml --support queries/0 queries", "holds no class folder"),
        ("many-maml --support nowhere queries", "no folder or file nowhere"),
        ("many-maml --support support many-maml", "no image to label"),
        ("many-maml --support damaged queries", "Cannot read damaged/0/bad.JPG"),
        ("many-maml --support support queries --html queries/0/10.png", "Will not write"),
    ],
)
def test_bad_input_is_named_and_costs_nothing(command, arguments, message):
    run_of("maml")
    shutil.copytree("queries", "damaged", dirs_exist_ok=True)
    Path("damaged/0/bad.JPG").write_text("no")
    Path("earlier.csv").write_text("image,label,probability\nkept")
    assert message in command(f"predict {arguments} --out earlier.csv", succeeds=False)
    assert Path("earlier.csv").read_text().endswith("kept")


def test_a_run_on_a_folder_fits_its_tasks_and_is_tested_from_anywhere(folder, tmp_path, monkeypatch):
    settings = {"backbone.filters": 6, "train.val_episodes": 2, "source.size": 16}
    task = pc.train("many", "protonet", "fitted", iterations=1, settings=settings).settings.task
    assert (task.ways, task.queries) == (3, 3)
    here = pc.evaluate("fitted", episodes=5)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pc.UserError, match="--dataset"):
        pc.evaluate(folder / "fitted")
    there = pc.evaluate(folder / "fitted", episodes=5, dataset=folder / "many")
    assert [row.accuracy for row in there] == [row.accuracy for row in here]


def test_a_run_folder_cannot_make_code_run(tmp_path):
    run = shutil.copytree(run_of("protonet"), tmp_path / "run")
    (run / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    record = json.loads((run / "run.json").read_text())
    record["settings"]["head"]["code"] = f"{run}/trap.py:Trap"
    (run / "run.json").write_text(json.dumps(record))
    for use in (pc.load, pc.evaluate):
        with pytest.raises(pc.UserError, match=r"only if params\.yaml"):
            use(run)
    assert not (tmp_path / "ran").exists()


def test_arrays_and_pillow_images_are_read_as_files_are():
    classifier, path = pc.load(run_of("protonet")).adapt("support"), Path("queries/1/10.png")
    with Image.open(path) as image:
        answers = [each.probabilities for each in classifier.predict([path, image, np.asarray(image)])]
    assert answers[0] == answers[1] == answers[2] and [*answers[0]] == sorted(NAMES)


def test_bytes_and_open_files_are_read_as_paths_are():
    model, path = pc.load(run_of("protonet")), Path("queries/1/10.png")
    files = {name: sorted(Path("support", name).iterdir()) for name in NAMES}
    classifier = model.adapt({name: [each.read_bytes() for each in files[name]] for name in NAMES})
    (wanted,) = model.adapt("support").predict(path)
    with path.open("rb") as file:
        for image in (path.read_bytes(), bytearray(path.read_bytes()), file, file):
            (found,) = classifier.predict(image)
            assert found.image is image and found.probabilities == wanted.probabilities


def test_support_sets_add_up(command, tmp_path):
    for number, part in enumerate(("train", "test")):
        write_classes(tmp_path / "birds" / part, dict.fromkeys("ab", 1), first=number)
    picture(2, 0).save(tmp_path / "1.png")
    (tmp_path / "more.csv").write_text("id,bird,by\n1,c,me")
    model, birds = pc.load(run_of("protonet")), tmp_path / "birds"
    examples = model.adapt(
        birds / "train", birds / "test", birds / "test/../train", {"c": picture(2, 0)}
    ).examples
    assert {name: len(images) for name, images in examples.items()} == {"a": 2, "b": 2, "c": 1}
    with pytest.raises(pc.UserError, match="both 'a' and 'c'"):
        model.adapt(birds / "train", {"c": birds / "train/a"})

    supports = f"--support {birds}/train --support {tmp_path}/more.csv --label-column bird"
    output = command(f"predict many-protonet {supports} queries --out added.csv", stderr=True)
    assert "3 classes, from 3 support images" in output


def test_a_csv_files_groups_keep_their_classes_apart():
    Path("support.csv").write_text("path,label,group\nqueries/0/10.png,a,latin\nqueries/1/10.png,a,greek")
    assert pc.load(run_of("protonet")).adapt("support.csv").classes == ["greek/a", "latin/a"]


def test_a_run_cannot_start_from_one_that_trained_on_its_test_classes():
    settings = SHORT | {"source.size": 16}
    assert pc.train("many", "protonet", "same", start_from=run_of("protonet"), settings=settings).started_from
    with pytest.raises(pc.UserError, match="of this run's test classes"):
        pc.train("many", "protonet", "other", start_from="same", settings=settings | {"source.split_seed": 1})


def test_a_folder_is_kept_at_the_size_of_its_backbone():
    task = next(pc.episodes("many", settings={"backbone": {"name": "resnet-18", "size": 40}}))
    assert task.support.shape == (3, 3, 40, 40)
