"""A user's text stays text in every format."""

import csv
import io
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from pc.report.tables.formats import latex, to_csv, to_latex, to_markdown
from pc.report.tables.model import Block, Cell, Table

AWKWARD = "[a]_b & 5% $c$ #d {e} ~^ \\emph <f>|*g*\n\n字"


def table_of(text, rows=1):
    row = [Cell(text), Cell("−1.5 ± 0.10†", bold=True, fields={"": -1.5})]
    return Table("t", text, text, [text, "Value"], [Block(text, [row] * rows)], [text], [text])


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"])
def test_csv_disarms_formulas_and_leaves_numbers_alone(formula):
    header, row, *prose = csv.reader(io.StringIO(to_csv(table_of(formula))))
    assert row == [f"'{formula}", f"'{formula}", "-1.5", ""]
    assert all(text.startswith("'") for text in [header[1], *(line[-1] for line in prose)])


def test_markdown_keeps_a_row_on_one_line():
    escaped = r"\[a\]\_b \& 5% \$c\$ \#d {e} \~^ \\emph \<f\>\|\*g\* 字"
    assert f"| {escaped} | **−1.5 ± 0.10†** |" in to_markdown(table_of(AWKWARD)).splitlines()


def test_latex_escapes():
    assert latex(AWKWARD) == (
        r"{[}a{]}\_b \& 5\% \$c\$ \#d \{e\} \textasciitilde{}\textasciicircum{} \textbackslash{}emph "
        r"\textless{}f\textgreater{}\textbar{}{*}g{*} (U+5B57)"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("document", ["table", "paper"])
def test_a_wide_and_long_table_compiles_and_fits_alone_or_in_a_paper(document):
    Path("table.tex").write_text(to_latex(table_of(f"{AWKWARD} é " * 5, rows=100)), encoding="utf-8")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", f"{document}.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout and "too large" not in done.stdout


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_numbers_each_table_once_and_can_refer_to_it():
    for name, rows in (("table_a", 100), ("table_b", 1)):
        table = replace(
            table_of("text", rows=rows), name=name, title="Table 6, inductive. Title", study="my_1"
        )
        Path(f"{name}.tex").write_text(to_latex(table), encoding="utf-8")
    assert "Table 6" not in Path("table_a.tex").read_text() and "Title, inductive" in to_latex(table)
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{table_a}\input{table_b}\end{document}"
    )
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, check=True)
    labels = re.findall(r"newlabel\{(.+?)\}\{\{(\d+)\}", Path("paper.aux").read_text())
    assert labels == [("tab:my-1-table-a", "1"), ("tab:my-1-table-b", "2")]
