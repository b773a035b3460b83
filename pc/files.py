"""Writes that are whole or absent, whenever the process dies."""

import os
import uuid
from pathlib import Path

from pc.errors import UserError


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise UserError(f"Cannot write {path}: {error.strerror}. What was saved before is intact.") from error
