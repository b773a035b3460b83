"""Where data is kept, relative to the working directory."""

import os
from pathlib import Path

DOWNLOADS = Path("data/downloads")
PREPARED = Path("data/prepared")
CHECKSUMS = Path("data/checksums")
WORKSHOP = Path("scratch/data")  # locks and unfinished stores

IMAGES_FILE, MANIFEST_FILE = "images.npy", "manifest.json"


def is_clutter(name: str) -> bool:
    """Whether a path within a dataset is something that a file manager left there."""
    return any(
        part in ("__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir") or (part.startswith(".") and part != ".")
        for part in name.split("/")
    )


def files_under(folder: Path) -> list[str]:
    """Sorted paths, relative to the folder."""

    def refuse(error: OSError) -> None:  # or a folder that cannot be read would pass for an empty one
        raise error

    names = (
        (Path(parent).relative_to(folder) / name).as_posix()
        for parent, _, files in os.walk(folder, onerror=refuse, followlinks=True)
        for name in files
    )
    return sorted(name for name in names if not is_clutter(name))
