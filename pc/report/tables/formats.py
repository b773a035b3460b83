"""A table as CSV, Markdown and LaTeX. The page's template has its HTML."""

import re
from collections.abc import Iterable
from pathlib import Path

import jinja2

from pc.report.tables.model import ABSENT, Block, Cell, Table
from pc.util.spreadsheet import csv_text

TEMPLATES = Path(__file__).parent.parent / "templates"
LATEX_PAGE_LINES = 42  # of rows and block titles; leaves room for the caption or the notes

LATEX_CHARACTERS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # would be options of \\, or a ligature
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"\ensuremath{\pm}",
    "×": r"\ensuremath{\times}",
    "−": r"\ensuremath{-}",
    "α": r"\ensuremath{\alpha}",
    "†": r"\ensuremath{^\dagger}",
    "–": "--",
}
NOT_IN_LATEX_FONTS = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ]")


def to_csv(table: Table) -> str:
    """Give the table as CSV, with a column for each of a cell's fields, and the prose in a last column."""
    records = [(title, [_fields(cell) for cell in row]) for title, row in table.rows()]
    columns = []
    for index in range(len(table.header)):
        suffixes = {suffix for _, row in records for suffix in row[index]}
        columns += [(index, suffix) for suffix in sorted(suffixes, key=_field_order)]
    header = ["Block", *(f"{table.header[index]} {suffix}".strip() for index, suffix in columns), "Note"]
    body = [[title, *(row[index].get(suffix, "") for index, suffix in columns), ""] for title, row in records]
    prose = [*table.caveats, f"{table.title}. {table.caption}", *table.notes]
    return csv_text([header, *body, *([""] * (len(header) - 1) + [text] for text in prose)])


def to_markdown(table: Table) -> str:
    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(texts)} |"

    def show(cell: Cell) -> str:
        return f"**{markdown(cell.text)}**" if cell.bold else markdown(cell.text)

    values = len(table.header) - table.label_columns
    lines = [line(map(markdown, table.header)), line([":--"] * table.label_columns + ["--:"] * values)]
    for block in table.blocks:
        if block.title:
            lines.append(line([f"*{markdown(block.title)}*"] + [""] * (len(table.header) - 1)))
        lines += [line(map(show, row)) for row in block.rows]
    paragraphs = [
        f"**{markdown(table.title)}.** {markdown(table.caption)}",
        *(f"> {markdown(caveat)}" for caveat in table.caveats),
        "\n".join(lines),
        *map(markdown, table.notes),
    ]
    return "\n\n".join(paragraphs) + "\n"


def to_latex(table: Table) -> str:
    """Give the table as floats that LaTeX numbers, so without any number that its paper gives it."""
    title = re.sub(r"^Table \d+(, \w+)?\. ([^:]+)", r"\2\1", table.title)
    label = re.sub(r"[^A-Za-z0-9]+", "-", f"{table.study} {table.name}".strip())
    template = _LATEX.get_template("table.tex.jinja")
    return template.render(table=table, title=title, label=label, pages=_pages(table))


FORMATS = {"csv": to_csv, "md": to_markdown, "tex": to_latex}


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(str.maketrans(LATEX_CHARACTERS))
    # pdflatex stops at a character that its fonts lack, so show its code point.
    return NOT_IN_LATEX_FONTS.sub(lambda match: f"(U+{ord(match[0]):04X})", escaped)


def _fields(cell: Cell) -> dict[str, float | str]:
    return cell.fields or {"": "" if cell.text == ABSENT else cell.text}


def _field_order(suffix: str) -> tuple[bool, str, int]:
    name, _, seed = suffix.partition(" ")
    return bool(seed), name, int(seed or 0)


def _pages(table: Table) -> list[list[Block]]:
    """Split a long table between floats, since a float cannot break across pages."""
    pages: list[list[Block]] = [[]]
    used = 0
    for block in table.blocks:
        for start in range(0, len(block.rows), LATEX_PAGE_LINES - 1):
            part = Block(block.title, block.rows[start : start + LATEX_PAGE_LINES - 1])
            if used + len(part.rows) + 1 > LATEX_PAGE_LINES:
                pages.append([])
                used = 0
            pages[-1].append(part)
            used += len(part.rows) + 1
    return pages


# LaTeX is full of braces and percent signs, so its template has delimiters of its own.
_LATEX = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    finalize=lambda value: latex(str(value)),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
