"""Turn a source's files into a store, which is whole or absent whenever the process dies."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from math import prod
from pathlib import Path

import numpy as np
from rich.progress import track

from pc.data.collection import NORMALISATION, SPLITS, ClassSplit, Collection
from pc.data.duplicates import report_duplicates
from pc.data.manifest import ImageClass, Manifest, data_digest
from pc.data.paths import IMAGES_FILE, MANIFEST_FILE, STAGING
from pc.data.places import changing, discard, move_images
from pc.data.source import Source
from pc.data.splits import read_split, split_digest
from pc.data.store import Store, open_store
from pc.data.verify import problem_with
from pc.runs.metadata import DataRecord
from pc.runs.stored import DamagedFile
from pc.runs.versions import data_versions
from pc.util.errors import UserError
from pc.util.progress import console


def open_prepared(source: Source) -> Store:
    """Open the prepared dataset. One that is absent or damaged is prepared first."""
    if source.prepared:
        try:
            return open_store(source.folder)
        except DamagedFile as error:
            console.print(f"{error} Preparing {source.name} again.")
            _discard_if_damaged(source)
    prepare(source)
    return open_store(source.folder)


def prepare(source: Source) -> None:
    """Decode the source's files into its folder, unless that has been done."""
    if source.prepared:
        return
    unfinished = STAGING / source.folder_name
    try:
        with changing(source.folder_name):
            if source.prepared:  # by the process that held the lock
                return
            try:
                _check_downloads(source)
                _check_key(source)
                unfinished.mkdir(exist_ok=True)
                with _advice_on_downloads(source):
                    manifest = _build(source, unfinished)
                _check_key(source)  # a large dataset takes long enough for its files to change
                _store(manifest, unfinished, source.folder)
            finally:
                discard(unfinished)
    except OSError as error:
        raise UserError(f"Cannot prepare {source.name}: {error}") from error


def _discard_if_damaged(source: Source) -> None:
    with changing(source.folder_name):
        try:
            if source.prepared:  # perhaps anew, by the process that held the lock
                open_store(source.folder)
        except DamagedFile:
            discard(source.folder)


def _check_downloads(source: Source) -> None:
    """Again, because a user with no network puts these files in place by hand."""
    for download in source.downloads():
        path = source.path_of(download)
        if not path.exists():
            raise UserError(
                f"{path} is missing. Run `pc prepare {source.name}` where there is a network, "
                f"or save {download.url} there."
            )
        if problem := problem_with(path, download):
            raise UserError(
                f"{path} {problem}. Delete it to download it again, or name a copy of your own with PC_DATA."
            )


@contextmanager
def _advice_on_downloads(source: Source) -> Iterator[None]:
    """A file with no checksum is first verified by being decoded, when it is already in place."""
    try:
        yield
    except UserError as error:
        if all(download.confirmed for download in source.downloads()):
            raise
        raise UserError(
            f"{error}\nDelete a bad file in {source.download_folder} to fetch it again."
        ) from error


def _check_key(source: Source) -> None:
    if source.key not in source.current_keys():
        raise UserError(
            f"The files of {source.name}, or the code that reads them, changed after this job was planned. "
            "Run the command again."
        )


def _build(source: Source, folder: Path) -> Manifest:
    collection, split = _read(source)
    classes = _arrange(source, collection, split)
    shortfall = "" if source.own_images else _shortfall(source, classes)
    if shortfall and source.origin == "download" and not source.split_file:
        raise UserError(f"The download of {source.name} is not the standard dataset ({shortfall}).")
    shortfall = "; ".join(filter(None, [shortfall, source.layout.shortfall]))
    hashes = _write_images(source, collection.images, classes, folder / IMAGES_FILE)
    mean, std = NORMALISATION[source.shape[2]]
    own = source.own_images
    data = DataRecord(
        key=source.key,
        digest="",
        standard=not shortfall,
        note=shortfall or source.layout.label,
        shape=source.shape,
        mean=mean,
        std=std,
        drawings=source.dataset.drawings,
        fixed_test=source.dataset.fixed_test,
        duplicates=report_duplicates(hashes, classes, collection.files),
        source=own.model_dump(exclude={"path", "code", "options"}) if own else None,
        versions=data_versions(source.dataset.code),
    )
    return Manifest(data=data, classes=classes)


def _read(source: Source) -> tuple[Collection, ClassSplit]:
    module, function = source.layout.reader.split(".")
    reader = getattr(import_module(f"pc.data.readers.{module}"), function)
    split = read_split(source.split_files) if source.split_files else {}
    if source.own_images:
        split = {} if source.own_images.test_only else split
        collection = reader(source.own_images, bool(split))
    else:
        size = {"side": source.layout.side} if source.layout.side else {}
        classes = [list(split)] if source.layout.takes_classes else []
        collection = reader(*source.files, *classes, **size)
    members = {name: split[family] for name, family in collection.families.items() if family in split}
    if members:
        others = {name: part for name, part in split.items() if name not in collection.families.values()}
        split = members | others
    return collection, split or collection.split


def _arrange(source: Source, collection: Collection, split: ClassSplit) -> list[ImageClass]:
    # A sample may lack classes of the published split, but in the user's own an unknown name is a slip.
    if source.own_split and (unknown := sorted(split.keys() - collection.counts.keys())):
        raise UserError(
            f"{source.split_file} lists classes that this copy of {source.name} lacks: {unknown[:5]}. "
            f"Its classes have names such as {sorted(collection.counts)[:3]}."
        )
    if source.own_images and (unused := sorted(collection.counts.keys() - split.keys())):
        console.print(f"The split leaves out {len(unused):,} classes, which are not used: {unused[:5]}.")
    classes = []
    start = 0
    for name in collection.in_order(split):
        group = collection.groups.get(name, "")
        count = collection.counts[name]
        classes.append(ImageClass(name=name, split=split[name], group=group, start=start, count=count))
        start += count
    needs_all = source.own_images and not source.own_images.test_only
    for part, usual in zip(SPLITS, source.dataset.classes, strict=True):
        if (usual or needs_all) and not any(each.split == part for each in classes):
            advice = f"Use a complete copy, or divide this one in PC_DATA/{source.name}/split.json."
            if source.own_images:
                advice = "Give it classes for train, val and test, or leave the split to pc."
            raise UserError(f"This copy of {source.name} has no {part} class. {advice}")
    return classes


def _shortfall(source: Source, classes: list[ImageClass]) -> str:
    """Why this is not the standard dataset, in a short phrase; empty if it is."""
    standard = source.dataset
    reasons = []
    images = sum(each.count for each in classes)
    sizes = tuple(sum(each.split == part for each in classes) for part in SPLITS)
    if images < standard.images:
        reasons.append(f"a sample: {images:,} of {standard.images:,} images")
    elif images > standard.images:
        reasons.append(f"{images:,} images where the standard has {standard.images:,}")

    split = split_digest({each.name: each.split for each in classes})
    if source.own_split:
        reasons.append("a custom class split")
    elif sizes != standard.classes:
        reasons.append("{}/{}/{} classes where the standard has {}/{}/{}".format(*sizes, *standard.classes))
    elif source.layout.published_names and standard.split_digest not in (None, split):
        reasons.append("not the published class split")
    return "; ".join(reasons)


def _write_images(
    source: Source, images: Iterable[tuple[str, int, np.ndarray]], classes: list[ImageClass], path: Path
) -> np.ndarray:
    """Give each row's hash. Plain writes, unlike a memory map, hold no memory and report a full disk."""
    starts = {each.name: each.start for each in classes}
    rows = sum(each.count for each in classes)
    written = np.zeros(rows, bool)
    hashes = np.zeros(rows, np.int64)
    used = (image for image in images if image[0] in starts)
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (rows, *source.shape)}
        np.lib.format.write_array_header_1_0(file, header)
        first = file.tell()
        for name, place, pixels in track(used, f"Preparing {source.name}", rows, console=console):
            if (pixels.dtype, np.atleast_3d(pixels).shape) != (np.uint8, source.shape):
                raise UserError(
                    f"{source.name}: class '{name}' has a {pixels.dtype} image of shape {pixels.shape}, "
                    f"not a uint8 one of shape {source.shape}."
                )
            row = starts[name] + place
            file.seek(first + row * prod(source.shape))
            file.write(content := pixels.tobytes())
            written[row] = True
            hashes[row] = hash(content)
        file.flush()
        os.fsync(file.fileno())
    for each in classes:
        if not written[each.start : each.start + each.count].all():
            raise UserError(f"{source.name}: some images of class '{each.name}' are listed but missing.")
    return hashes


def _store(manifest: Manifest, unfinished: Path, folder: Path) -> None:
    """The digest is taken in the final place, so that opening the dataset need not read it again."""
    move_images(unfinished, folder)
    manifest.data.digest = data_digest(folder / IMAGES_FILE, manifest.classes)
    manifest.write(folder / MANIFEST_FILE)
