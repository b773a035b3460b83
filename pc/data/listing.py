"""Which image belongs to which class, from a folder of class folders or from a CSV file."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pc.config.params import OwnImages
from pc.data.collection import Split
from pc.data.columns import Column, labels_of, named_column, path_column
from pc.data.finding import Finder, words
from pc.data.formats import is_image
from pc.data.paths import OWN_SPLIT, files_under, folders_in
from pc.data.splits import SPELLINGS
from pc.data.table import read_table
from pc.util.errors import UserError

MAX_IMAGES = 5_000_000


class Labelled(NamedTuple):
    path: Path
    label: str
    group: str = ""
    split: Split | None = None


class Listing(NamedTuple):
    images: list[Labelled]
    skipped: list[Path]  # what lay about, and is not clutter that a file manager left
    inferred: str = ""  # what a label file left us to work out

    def notes(self) -> list[str]:
        """Say what the user should know of how the images were found."""
        notes = [self.inferred] if self.inferred else []
        if self.skipped:
            notes.append(skipped_note(self.skipped))
        return notes


def images_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """List the images, and the other files."""
    files = [folder / name for name in files_under(folder)]
    if len(files) > MAX_IMAGES:
        raise UserError(f"{folder} holds {len(files):,} files, which is over the limit of {MAX_IMAGES:,}.")
    images: list[Path] = []
    others: list[Path] = []
    for file in files:
        if is_image(file):
            images.append(file)
        else:
            others.append(file)
    return images, others


def list_classes(path: Path, path_column: Column = None, label_column: Column = None) -> Listing:
    """List the images of a CSV file or a folder. Each sub-folder is a class, whatever folders it holds."""
    if not path.is_dir():
        return _from_csv(path, path_column, label_column)
    files, others = images_under(path)
    _refuse_splits_as_classes(path, files)
    return _from_folder(path, files, others, depth=0)


def list_dataset(source: OwnImages) -> Listing:
    """List a dataset's images, whose classes may lie in folders for splits, for groups, or for both."""
    path, groups = source.path, source.groups
    assert path
    if not path.is_dir():
        return _from_csv(path, source.path_column, source.label_column, splits=not source.ignores_splits)
    files, others = images_under(path)
    places = {file: file.relative_to(path).parts for file in files}
    tops = {parts[0] for parts in places.values() if len(parts) > 1}
    splits = sum(top.lower() in SPELLINGS for top in tops) > 1  # a class alone may be called "train"
    if splits and (strays := sorted(top for top in tops if top.lower() not in SPELLINGS)):
        raise UserError(f"{path} has folders for splits, but also images in '{strays[0]}'. Move that folder.")
    split_depth = 1 if splits else 0
    deep = [file for file, parts in places.items() if len(parts) > split_depth + 2]
    if groups is None and deep:
        raise UserError(
            f"Images in {path} lie two folders deep, like {deep[0]}. If the upper folders are groups "
            "of classes, set source.groups=true. If they are the classes, set source.groups=false."
        )
    skipped = [file for file in others if file != path / OWN_SPLIT]
    listing = _from_folder(path, files, skipped, depth=split_depth + 1 if groups else split_depth)
    images = [
        image._replace(
            group=_name(places[image.path][split_depth]) if groups else "",
            split=SPELLINGS[places[image.path][0].lower()] if splits and not source.ignores_splits else None,
        )
        for image in listing.images
    ]
    return Listing(images, listing.skipped)


def class_name(label: str, group: str) -> str:
    return f"{group}/{label}" if group else label


def skipped_note(skipped: Sequence[Path]) -> str:
    examples = ", ".join(map(str, skipped[:3]))
    ending = ", ..." if len(skipped) > 3 else "."
    return f"Skipped {len(skipped):,}, with no image to use: {examples}{ending}"


def _from_folder(folder: Path, files: list[Path], skipped: list[Path], depth: int) -> Listing:
    """The class folders lie `depth` folders below the top."""
    images = []
    for file in files:
        parts = file.relative_to(folder).parts
        if len(parts) > depth + 1:
            images.append(Labelled(file, _name(parts[depth])))
        else:
            skipped.append(file)
    if not images:
        example = folder.joinpath(*["..."] * depth, "cat", "1.jpg")
        raise UserError(f"{folder} holds no class folder with an image in it, such as {example}.")
    used = {image.path.relative_to(folder).parts[0] for image in images}
    return Listing(images, [child for child in folders_in(folder) if child.name not in used] + skipped)


def _refuse_splits_as_classes(folder: Path, files: list[Path]) -> None:
    """train/cat/1.jpg and test/cat/2.jpg show cats, not a train and a test."""
    places = [file.relative_to(folder).parts for file in files]
    tops = sorted({parts[0] for parts in places if len(parts) > 1})
    nested = {parts[0] for parts in places if len(parts) > 2}
    if len(tops) > 1 and nested and all(SPELLINGS.keys() & set(words(top)[-1:]) for top in tops):
        first = next((top for top in tops if "train" in top.lower()), tops[0])
        raise UserError(
            f"The folders in {folder} are splits ({', '.join(tops)}), not classes. Give one of them, as in "
            f"--support {folder / first}, and repeat --support to add another."
        )


def _from_csv(path: Path, stated_path: Column, stated_label: Column, splits: bool = False) -> Listing:
    if not path.exists():
        raise UserError(f"There is no folder or file {path} (looking from {Path.cwd()}).")
    finder = Finder(path)
    table = read_table(path, finder)
    paths = path_column(table, finder, stated_path)
    labels, labels_from = labels_of(table, paths, stated_label)
    columns = {"path": table.column(paths), "label": labels}
    for name in ("group", "split") if splits else ("group",):
        number = named_column(table, name)
        if number is not None and name != str(stated_label).lower():
            columns[name] = table.column(number)
    origin = finder.origin(columns["path"])

    found: dict[Path, Labelled] = {}
    spellings: dict[tuple[str, str], str] = {}
    for row, line in enumerate(table.rows):
        cells = {name: column[row] for name, column in columns.items()}
        where = f"{path}, line {line}"
        split = cells.get("split", "").lower()
        if empty := [column for column, cell in cells.items() if not cell]:
            raise UserError(f"{where}: the {empty[0]} is empty.")
        if split and split not in SPELLINGS:
            raise UserError(f"{where}: the split is '{cells['split']}', not train, val or test.")
        file = _only_file(finder.files(cells["path"], origin), cells["path"], origin.folder, where)
        image = Labelled(file, _name(cells["label"]), _name(cells.get("group", "")), SPELLINGS.get(split))
        for column, text in (("label", image.label), ("group", image.group)):
            other = spellings.setdefault((column, text.casefold()), text)
            if other != text:
                raise UserError(
                    f"{where}: the {column} '{text}' is also spelt '{other}'. Use one, or two names."
                )
        if found.setdefault(file, image) != image:
            raise UserError(f"{where}: {file} is listed before with another label, group or split.")

    inferred = [f"labels from {labels_from}"] if labels_from else []
    if origin != finder.home:
        inferred.append(f"images from {origin.folder.absolute()}")
    return Listing(sorted(found.values()), [], f"{path}: {' and '.join(inferred)}." if inferred else "")


def _only_file(files: list[Path], cell: str, folder: Path, where: str) -> Path:
    if not files:
        raise UserError(
            f"{where}: there is no file {folder / cell}. "
            "All paths start from the CSV file's folder, or from one folder beside the file."
        )
    if len(files) > 1:
        raise UserError(f"{where}: '{cell}' could be {files[0]} or {files[1]}. Give its whole name.")
    return files[0]


def _name(text: str) -> str:
    """macOS stores an accent apart from its letter, and an old archive's names may not be UTF-8."""
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())
