"""Where a frozen backbone's features are kept, and which of them can no longer be used."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pc.runs.paths import SCRATCH
from pc.runs.versions import TRAINING, raised
from pc.util.hashing import digest

CACHE = SCRATCH / "features"
OF_A_RUN = "pretrained-run"  # in place of a backbone's name
_FOLDER = re.compile(r"(?P<backbone>[\w-]+?)(-(?P<code>[0-9a-f]{10}))?-[0-9a-f]{10}")
_FILE = re.compile(r"[0-9a-f]{32}\.safetensors")


def folder_for(backbone: str, content: str) -> Path:
    return CACHE / f"{backbone}-{_code()}-{content}"


def unused(backbones: Collection[str]) -> Iterator[tuple[Path, str]]:
    """Yield each folder that none of these backbones would read, with the reason."""
    for folder in sorted(CACHE.glob("*/")):
        name = _FOLDER.fullmatch(folder.name)
        if name and name["code"] != _code():
            yield folder, "made by other versions of pc, torch or timm"
        elif name and name["backbone"] == OF_A_RUN:
            yield folder, "a pretrained run's, which any further test makes again"
        elif name and name["backbone"] not in backbones:
            yield folder, "no study has its backbone"


def delete(folder: Path) -> None:
    for file in folder.iterdir():
        if _FILE.fullmatch(file.name):
            file.unlink()
    with suppress(OSError):
        folder.rmdir()


@cache
def _code() -> str:
    ours = {piece: number for piece, number in TRAINING.items() if piece.startswith(("backbone", "episodes"))}
    return digest(raised(ours), version("torch"), version("timm"))
