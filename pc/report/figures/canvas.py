"""The style that all figures share, and a figure as files with its title and caption."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from pc.report.captions import caveats, training
from pc.report.names import METHODS, model_heading
from pc.report.runs import Model, Runs
from pc.study.plan import Study

WIDTH = 7.0  # inches: the text of a printed page
DPI = 160
FIGURE_FORMATS = {"pdf": {"CreationDate": None}, "png": {}}  # with metadata that holds no date
CAPTION_POINTS = 7.5
CAPTION_CHARACTERS = 128
LEGEND_CHARACTERS = 125
LAYOUT = ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.07)
PALETTE = sns.color_palette("colorblind")
# The first methods keep their colours and markers in every figure. The marker tells them apart in grey.
FIXED_LOOKS = 8
COLOURS = [PALETTE[index] for index in (7, 1, 2, 5, 9, 4, 0, 3, 8, 6)]
MARKERS = "Xs^vP*Dop<>"  # one more than the colours, so that the pairs do not repeat with them
DASHES = ("--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))  # of a method's variants


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    title: str
    caption: str
    runs: Runs
    files: dict[str, bytes]  # by suffix


@contextmanager
def house_style() -> Iterator[None]:
    own = {
        "font.sans-serif": ["DejaVu Sans"],  # ships with matplotlib, so every machine draws the same
        "text.parse_math": False,  # a $ in a user's text is a $
        "pdf.fonttype": 42,  # publishers refuse Type 3
        "grid.color": "0.9",
        "xtick.major.size": 0,
        "ytick.major.size": 0,
    }
    with mpl.rc_context(sns.axes_style("whitegrid") | sns.plotting_context("paper", font_scale=0.9) | own):
        yield


def panels(rows: int, columns: int, row_height: float, **sharing: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(WIDTH, 0.5 + rows * row_height), dpi=DPI, layout=LAYOUT)
    FigureCanvasAgg(figure)
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def leave_empty(axes: Axes, why: str) -> None:
    axes.text(0.5, 0.5, why, transform=axes.transAxes, ha="center", va="center", color="0.4")
    axes.set(xticks=[], yticks=[])


def line_styles(models: Iterable[Model]) -> dict[Model, dict[str, Any]]:
    ordered = sorted(set(models), key=model_heading)
    methods = _in_order_of_looks([*dict.fromkeys(model.method for model in ordered)])
    if len({model.method for model in ordered}) == 1 and len(ordered) > 2:  # dashes alone would not do
        looks = zip(ordered, cycle(COLOURS), cycle(MARKERS))
        return {
            model: {"color": colour, "marker": marker, "markersize": 4} for model, colour, marker in looks
        }
    styles = {}
    for method, colour, marker in zip(methods, cycle(COLOURS), cycle(MARKERS)):
        own = [model for model in ordered if model.method == method]
        for index, model in enumerate(own):
            dashes = DASHES[(index - 1) % len(DASHES)] if index else "-"
            styles[model] = {"color": colour, "marker": marker, "markersize": 4, "linestyle": dashes}
    return styles


def _in_order_of_looks(shown: list[str]) -> list[str]:
    """The first methods keep their places. The others take the places of those that are not shown."""
    fixed = list(METHODS)[:FIXED_LOOKS]
    others = [method for method in shown if method not in fixed]
    places = [method if method in shown or not others else others.pop(0) for method in fixed]
    return places + others


def model_legend(figure: Figure, styles: dict[Model, dict[str, Any]]) -> None:
    legend(figure, [Line2D([], [], label=model_heading(m).text, **style) for m, style in styles.items()])


def legend(figure: Figure, lines: Sequence[Artist]) -> None:
    widths = [len(str(line.get_label())) + 8 for line in lines]  # in characters, with the line's sample
    columns = len(lines) if sum(widths) <= LEGEND_CHARACTERS else max(1, LEGEND_CHARACTERS // max(widths))
    above_panels: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
    figure.legend(handles=lines, ncols=columns, frameon=False, handlelength=3, **above_panels)


def finish(study: Study, figure: Figure, runs: Runs, name: str, title: str, caption: str) -> Picture:
    """Write the title, caveats and caption into the figure, so that they go wherever its file goes."""
    caption = f"{caption} {training(runs)}"
    warnings = " ".join(caveats(study, runs))
    LAYOUT.execute(figure)
    figure.set_layout_engine(None)  # or each format would be laid out again
    # These lie outside the figure's own area, and the saved box grows to take them in.
    top = max([1, *(_edges(figure, legend).y1 for legend in figure.legends)])
    figure.text(0, top, title, va="bottom", weight="bold", size=10)
    bottom = 0.0
    for text, colour in ((warnings, "#a33c00"), (caption, "0.2")):
        lines = textwrap.fill(text, CAPTION_CHARACTERS)
        paragraph = figure.text(0, bottom, lines, va="top", size=CAPTION_POINTS, color=colour)
        bottom = _edges(figure, paragraph).y0

    box = figure.get_tightbbox().padded(0.1)
    files = {}
    for suffix, metadata in FIGURE_FORMATS.items():
        content = io.BytesIO()
        figure.savefig(content, format=suffix, bbox_inches=box, metadata=metadata)
        files[suffix] = content.getvalue()
    return Picture(name, title, f"{warnings} {caption}".strip(), runs, files)


def _edges(figure: Figure, artist: Artist) -> Bbox:
    return artist.get_window_extent().transformed(figure.transFigure.inverted())
