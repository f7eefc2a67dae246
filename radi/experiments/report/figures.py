"""Laying out a chart's panels, and saving it for print and for the page."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from radi.experiments.report.names import one_line
from radi.progress import track

Style = dict[str, Any]

# Okabe and Ito's colours, less the yellow, which is too faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
_PAGE_INCHES, _ONE_PANEL_INCHES = 7.0, 4.8
_LEGEND_CHARACTERS_PER_INCH = 15
_SETTINGS = {
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 2.6,
    "text.parse_math": False,  # A label's $ is text.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "radi",
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_NO_GLYPHS = "The figures' font lacks some characters of the labels, which show as boxes."


@dataclass
class Chart:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    panels: Sequence[Callable[[Axes], None]]
    legend: list[tuple[str, Style]] = field(default_factory=list)
    warning: str = ""
    """Printed in the figure, which may travel without its report."""
    panel_height: float = 2.0
    polar: bool = False
    shares_labels: bool = False
    """Whether panels side by side need the labels of the y axis only once."""
    in_page: bool = True


def draw(charts: Sequence[Chart]) -> tuple[dict[str, bytes], list[str]]:
    """The charts' files by name, and what a reader should know of them."""
    files = {}
    # The user's matplotlibrc has no say: usetex, for one, would read labels as markup.
    style = matplotlib.style.context(["default", _SETTINGS])
    with style, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for chart in track(charts, "Drawing"):
            figure = _figure(chart)
            # Layout is the slow part, and one serves all formats.
            figure.draw_without_rendering()
            figure.set_layout_engine(None)
            for ending, metadata in _UNDATED.items():
                file = io.BytesIO()
                figure.savefig(file, format=ending, dpi=200, metadata=metadata)
                files[f"{chart.name}.{ending}"] = file.getvalue()
    lacks_glyphs = any("missing from" in str(one.message) for one in caught)
    return files, [_NO_GLYPHS] if lacks_glyphs else []


def distinct_style(number: int) -> Style:
    """Series differ in more than colour, so that they survive a grey print."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number % len(DASHES)],
    }


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width, max_lines=4, placeholder=" ...")


def _figure(chart: Chart) -> Figure:
    count = len(chart.panels)
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    width = _ONE_PANEL_INCHES if columns == 1 else _PAGE_INCHES
    room = int(width * _LEGEND_CHARACTERS_PER_INCH)
    labels = [wrapped(label, room - 8) for label, _ in chart.legend]
    across = max(1, room // (max(map(len, labels), default=0) + 8))
    legend_lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / across)
    warning = textwrap.fill(one_line(chart.warning), room)
    extra = 0.18 * (legend_lines + len(warning.splitlines()))
    figure = Figure((width, rows * chart.panel_height + extra), layout="constrained")
    for at, panel in enumerate(chart.panels):
        axes = figure.add_subplot(rows, columns, at + 1, polar=chart.polar)
        panel(axes)
        if chart.shares_labels and at % columns:
            axes.tick_params(labelleft=False)
    if labels:
        handles = [Line2D([], [], **style) for _, style in chart.legend]
        across = math.ceil(len(labels) / math.ceil(len(labels) / across))
        legend = figure.legend(
            handles, ["."] * len(labels), loc="outside lower center", ncols=across
        )
        # Given directly, a label that starts with an underscore would be dropped.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
    if warning:
        figure.suptitle(warning, fontsize=8, color="#a33a00")
    return figure
