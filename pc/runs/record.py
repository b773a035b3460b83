"""A record: a finished run without its weights. Git keeps it, and the report is made from it."""

import json
from pathlib import Path

from pc.runs.metadata import Epoch, RunRecord
from pc.runs.scores import Evaluation
from pc.runs.stored import StoredFile
from pc.util.files import write_atomically


class Record(StoredFile):
    folder: str  # the run's name under runs/, where it was trained
    identity: str  # of its settings, versions and parents, without its data; empty if older code trained it
    test_identity: str = ""  # of the code and data of a test that changes the method, task or dataset
    own_images: str = ""  # names the files of a dataset of the user's own, alike on every machine
    run: RunRecord
    history: list[Epoch]
    evaluation: Evaluation

    def write(self, path: Path) -> None:
        """Write a line for each value, so that `git diff` can be read."""
        values = self.model_dump(mode="json", exclude={"run": {"trained_classes"}})
        text = _indented(values) + "\n"
        if not (path.exists() and path.read_bytes() == text.encode()):
            write_atomically(path, text)


def _indented(value: object, depth: int = 0) -> str:
    """Lay out JSON with each list of numbers, and each item of a list, on one line."""
    if value and isinstance(value, dict):
        brackets = "{}"
        items = [f"{json.dumps(key)}: {_indented(each, depth + 1)}" for key, each in value.items()]
    elif value and isinstance(value, list) and isinstance(value[0], dict | list):
        brackets = "[]"
        items = [json.dumps(each, separators=(",", ":")) for each in value]
    else:
        return json.dumps(value, separators=(",", ":"))
    lines = ",\n".join(" " * (depth + 1) + item for item in items)
    return f"{brackets[0]}\n{lines}\n{' ' * depth}{brackets[1]}"
