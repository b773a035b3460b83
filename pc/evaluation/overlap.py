"""Keeping the classes that a run was trained on out of its test on another dataset."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pc.data.collection import Split
from pc.data.manifest import ImageClass
from pc.data.places import find_prepared
from pc.data.store import Store, open_store
from pc.runs.metadata import RunRecord
from pc.util.errors import UserError


def refuse_trained_classes(
    folder: Path, record: RunRecord, store: Store, dataset: str, splits: Collection[Split]
) -> None:
    """Know a class by its name or, if the training data is at hand, by most of its images."""
    tested = [each for each in store.manifest.classes if each.split in splits]
    names = {name.casefold() for name in record.trained_classes}
    if seen := [each.name for each in tested if each.name.casefold() in names]:
        raise UserError(
            f"{folder} was trained on {len(seen)} of the {len(tested)} test classes of {dataset}, such as "
            f"'{seen[0]}'. If these are other classes, give them other names."
        )
    if images := _training_images(record, store):
        for each in tested:
            if 2 * sum(image in images for image in _hashes(store, each)) > each.count:
                raise UserError(f"{folder} was trained on the images of '{each.name}', a class of {dataset}.")


def _training_images(record: RunRecord, tested: Store) -> set[int]:
    prepared = find_prepared(f"{record.settings.dataset}-{record.data.key}")
    if prepared and record.data.shape == tested.manifest.data.shape:
        with suppress(UserError):  # a damaged copy is no reason to refuse a test on other data
            store, names = open_store(prepared), set(record.trained_classes)
            return {
                image
                for each in store.manifest.classes
                if each.name in names
                for image in _hashes(store, each)
            }
    return set()


def _hashes(store: Store, member: ImageClass) -> list[int]:
    return [hash(image.tobytes()) for image in store.images[member.start : member.start + member.count]]
