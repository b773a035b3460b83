"""A user's images: from a folder, a CSV file, or a function of theirs."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from os import cpu_count
from typing import Any

import numpy as np

from pc.config import own_code
from pc.config.params import OwnImages
from pc.data.collection import SPLITS, ClassSplit, Collection, Split
from pc.data.images import pixels_of
from pc.data.listing import class_name, list_dataset
from pc.data.paths import folders_in
from pc.data.splits import SPELLINGS, disjoint
from pc.util.errors import UserError
from pc.util.hashing import digest
from pc.util.progress import console

Example = tuple[Any, str, str, Split | None]  # image, label, group, split
HELD_OUT_SHARE = 0.2  # for validation, and again for testing
USUAL_WAYS = 5
_FEWEST_CLASSES = 6  # two for each split
_AT_ONCE = 256


def read(source: OwnImages, has_split: bool) -> Collection:
    examples = list(_examples(source))
    names = [class_name(label, group) for _, label, group, _ in examples]
    groups = {name: group for name, (_, _, group, _) in zip(names, examples, strict=True)}
    counts: Counter[str] = Counter()
    places = []
    for name in names:
        places.append((name, counts[name]))
        counts[name] += 1

    def images() -> Iterator[tuple[str, int, np.ndarray]]:
        def decode(number: int) -> tuple[str, int, np.ndarray]:
            return *places[number], pixels_of(examples[number][0], source.shape, source.drawings)

        with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool:
            for first in range(0, len(examples), _AT_ONCE):
                yield from pool.map(decode, range(first, min(first + _AT_ONCE, len(examples))))

    lists = {
        part: [n for n, example in zip(names, examples, strict=True) if example[3] == part] for part in SPLITS
    }
    _refuse_shared_classes(lists, len(counts), source)
    split = disjoint({"test": list(counts)} if source.test_only else lists, source.origin)
    return Collection(
        counts=counts,
        images=images(),
        split=split if split or has_split else _seeded_split(groups, source),
        groups=groups,
        files={} if source.code else {place: str(e[0]) for place, e in zip(places, examples, strict=True)},
    )


def _examples(source: OwnImages) -> Iterator[Example]:
    if not source.code:
        listing = list_dataset(source)
        for note in listing.notes():
            console.print(note)
        yield from listing.images
        return
    with own_code.blamed_on(source.code):
        for image, label, *rest in own_code.load(source.code)(*filter(None, [source.path]), **source.options):
            group, split = (*rest, None, None)[:2]
            pixels = pixels_of(image, source.shape, source.drawings)  # now, so that only small ones are held
            part = SPELLINGS[split] if split and not source.ignores_splits else None
            yield pixels, str(label), "" if group is None else str(group), part


def _refuse_shared_classes(lists: Mapping[Split, list[str]], classes: int, source: OwnImages) -> None:
    """Most datasets divide each class's images between train and test, which suits other methods."""
    for first, second in combinations(SPLITS, 2):
        shared = sorted(set(lists[first]) & set(lists[second]))
        if not shared:
            continue
        support, queries = source.origin, "PHOTOS"
        if source.path and source.path.is_dir() and not source.code:
            folders = {SPELLINGS.get(each.name.lower()): str(each) for each in folders_in(source.path)}
            support, queries = folders[first], folders[second]
        way_on = "To pool the images and split them by class, add --set source.resplit=true."
        if classes < _FEWEST_CLASSES:
            way_on = f"That takes {_FEWEST_CLASSES} classes or more, and there are {classes}."
        raise UserError(
            f"{source.origin} has {len(shared):,} of its classes, such as '{shared[0]}', in both {first} and "
            f"{second}. A few-shot model is tested on unseen classes, which it did not train on.\n{way_on}\n"
            "To label images of these same classes, no training is needed: "
            f"pc predict dinov2-small --support {shlex.quote(support)} {shlex.quote(queries)}"
        )


def _seeded_split(groups: Mapping[str, str], source: OwnImages) -> ClassSplit:
    """Whole groups, if there are any. The order is a hash's, so a new class moves few others."""
    grouped = any(groups.values())
    units = sorted(
        set(groups.values()) if grouped else groups, key=lambda name: digest(source.split_seed, name)
    )
    if len(units) < (3 if grouped else _FEWEST_CLASSES):
        need = "3 groups, one" if grouped else "6 classes, two"
        raise UserError(
            f"{source.origin} has {len(units)} {'groups' if grouped else 'classes'}. Training needs "
            f"{need} for each split. To label images from a few examples, use `pc predict`."
        )
    held = max(round(HELD_OUT_SHARE * len(units)), 1 if grouped else min(USUAL_WAYS, len(units) // 3))
    parts = {unit: SPLITS[max(0, 2 - rank // held)] for rank, unit in enumerate(units)}
    return {name: parts[group if grouped else name] for name, group in groups.items()}
