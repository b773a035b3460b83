"""A table, apart from any file format. All of its text is plain: each format escapes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pc.report.runs import Runs

MISSING = "missing"  # planned, and not finished
ABSENT = "–"  # not planned, or not published


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    # What the CSV holds in place of the text, by the suffix of its column; "" is the cell's own column.
    fields: dict[str, float | str] = field(default_factory=dict)
    runs: Runs = field(default_factory=Runs)  # where it came from
    verdict: str = ""


@dataclass(frozen=True)
class Block:
    title: str  # may be empty
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    caption: str
    header: list[str]
    blocks: list[Block]
    caveats: list[str]  # shown before the numbers
    notes: list[str] = field(default_factory=list)  # shown after them
    label_columns: int = 1  # how many columns name the row
    study: str = ""  # whose table it is, for LaTeX's label

    def rows(self) -> Iterator[tuple[str, list[Cell]]]:
        """Give each row, with its block's title."""
        return ((block.title, row) for block in self.blocks for row in block.rows)


@dataclass(frozen=True)
class Compared:
    """A table of ours, and its companion with the published numbers if the paper has that table."""

    ours: Table
    comparison: Table | None = None
