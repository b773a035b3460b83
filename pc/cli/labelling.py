"""`pc predict`: labels into a CSV file as they come, and a summary."""

# So that a bad argument is refused before torch loads.
__lazy_modules__ = ["pc.prediction.classifier", "pc.prediction.sheet"]

import re
import stat
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from pc import api
from pc.config.params import Device
from pc.data.formats import is_image
from pc.prediction.classifier import each_image
from pc.prediction.sheet import ContactSheet
from pc.util.errors import UserError
from pc.util.files import writing_atomically
from pc.util.progress import console, duration, progress_bar
from pc.util.spreadsheet import csv_text

_NAMED = 10  # unreadable images
# How pc's own outputs begin.
_LABELS = re.compile(rb"image,label,probability\n")
_SHEET = re.compile(rb"<!doctype html>\n.*<title>Labels from ", re.DOTALL)


def label_images(
    model: str,
    supports: Sequence[Path],
    images: Sequence[Path],
    out: Path | None,
    sheet: Path | None,
    device: Device | None,
    path_column: str | None = None,
    label_column: str | None = None,
    method: str | None = None,
    views: int | None = None,
) -> None:
    _refuse_overwriting([path for path in (out, sheet) if path], [*supports, *images])
    if out:
        _refuse_another_kind(out, _LABELS, "a file of labels from pc")
    if sheet:
        _refuse_another_kind(sheet, _SHEET, "a contact sheet from pc")
    queries = list(each_image(images))
    if not queries:
        raise UserError(f"There is no image to label in {', '.join(map(str, images))}.")
    classifier = api.load(model, method=method, views=views, device=device).adapt(
        *supports, path_column=path_column, label_column=label_column
    )
    sizes = [len(examples) for examples in classifier.examples.values()]
    console.print(f"{len(sizes):,} classes, from {sum(sizes):,} support images.")
    if classifier.model.settings.head.transductive:
        console.print("This method labels the images together, so each answer depends on the others.")
    if estimate := classifier.leave_one_out():
        trials = f"{estimate.correct:,} of {estimate.trials:,} support images"
        console.print(f"Leave-one-out accuracy: {estimate.accuracy:.0f}% ({trials}).")
    elif not classifier.model.settings.head.transductive:
        console.print("No leave-one-out accuracy: it needs a class with two images or more.")

    contact_sheet = ContactSheet(classifier)
    failed = 0
    began = time.monotonic()
    with (
        writing_atomically(out.resolve()) if out else nullcontext(sys.stdout.buffer) as file,
        progress_bar("image", len(queries)) as advance,
    ):
        file.write(b"image,label,probability\n")
        for prediction in classifier.predict(queries):
            if prediction.error:
                row = [str(prediction.image), f"(unreadable: {prediction.error})", ""]
                failed += 1
                if failed <= _NAMED:
                    console.print(f"Cannot read {prediction.image!s}: {prediction.error}.")
            else:
                row = [str(prediction.image), str(prediction.label), f"{prediction.probability:.4f}"]
            file.write(csv_text([row]).encode(errors="backslashreplace"))
            contact_sheet.add(prediction)
            advance(1)
    written = f", into {out}" if out else ""
    console.print(
        f"Labelled {len(queries) - failed:,} images in {duration(time.monotonic() - began)}{written}."
    )
    if sheet:
        contact_sheet.write(sheet.resolve(), model, estimate)
    if failed:
        raise UserError(f"{failed:,} of {len(queries):,} images could not be read. Their rows say why.")


def _refuse_overwriting(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """`--out *.jpg`, with its file name forgotten, must not cost a photo."""
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if is_image(path) or path.resolve() in taken or (path.exists() and not path.is_file()):
            raise UserError(
                f"Will not write to {path}: it is an image, an input, the other output or no file."
            )
        taken.add(path.resolve())


def _refuse_another_kind(path: Path, beginning: re.Pattern[bytes], kind: str) -> None:
    """An output replaces only an empty file or an earlier output, and never one in DVC's read-only cache."""
    if not path.exists():
        return
    if not path.stat().st_mode & stat.S_IWUSR:
        raise UserError(
            f"Will not write to {path}: {path.resolve()} is read-only. Remove it, or name another."
        )
    with path.open("rb") as file:
        start = file.read(512)
    if start and not beginning.match(start):
        raise UserError(f"Will not write to {path}: it is not {kind}. Remove it, or name another.")
