"""Drawing a long table of points as panels of lines or bars, for print and for the page."""

from __future__ import annotations

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from radi.experiments.report.names import one_line
from radi.progress import track

# Okabe and Ito's colours, less the yellow, which is too faint on white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS, _DASHES = "os^DvPX*", ("-", "--", ":", "-.")
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_NO_GLYPHS = "The figures' font lacks some characters of the labels, which show as boxes."


@dataclass
class Chart:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    points: pd.DataFrame
    """A line for each point, with its `panel`, `series`, `x`, `value`, `low` and `high`."""
    plot: Callable[[pd.DataFrame, Any], None]
    x_label: str = ""
    warning: str = ""
    """Printed in the figure, which may travel without its report."""
    in_page: bool = True


def draw(charts: Sequence[Chart]) -> tuple[dict[str, bytes], list[str]]:
    """The charts' files by name, and what a reader should know of them."""
    files = {}
    # The user's matplotlibrc has no say: usetex, for one, would read labels as markup.
    style = matplotlib.style.context(["default", Path(__file__).parent / "assets/figures.mplstyle"])
    with style, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for chart in track(charts, "Drawing"):
            figure = _figure(chart)
            # Layout is the slow part, and one serves all formats.
            figure.draw_without_rendering()
            figure.set_layout_engine(None)
            for ending, metadata in _UNDATED.items():
                file = io.BytesIO()
                figure.savefig(file, format=ending, metadata=metadata)
                files[f"{chart.name}.{ending}"] = file.getvalue()
    lacks_glyphs = any("missing from" in str(one.message) for one in caught)
    return files, [_NO_GLYPHS] if lacks_glyphs else []


def _figure(chart: Chart) -> Figure:
    numbers, labels = pd.factorize(chart.points["series"])
    # Rounded, or a smoothed BLEU of nothing would rise and fall around 1e-12.
    panels = chart.points.assign(number=numbers).round(6).groupby("panel", sort=False)
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, width = math.ceil(len(panels) / columns), 4.8 if columns == 1 else 7.0
    figure = Figure(layout="constrained")
    for at, (_, points) in enumerate(panels):
        shared = figure.axes[0] if at and chart.plot is bars else None
        axes = figure.add_subplot(rows, columns, at + 1, polar=chart.plot is radar, sharey=shared)
        axes.set_xlabel(chart.x_label)
        chart.plot(points, axes)
    room = int(15 * width)  # In characters.
    text_lines = _add_legend(figure, list(labels), room)
    if chart.warning:
        warning = _wrapped(f"Warning: {chart.warning}", room)
        figure.suptitle(warning, fontsize=8, color="#a33a00")
        text_lines += len(warning.splitlines())
    height = 2.6 if rows == 1 else 2.0
    if chart.plot is bars:
        height = 0.7 + 0.35 * len(labels)
    figure.set_size_inches(width, rows * height + 0.18 * text_lines)
    return figure


def _add_legend(figure: Figure, labels: list[str], room: int) -> int:
    """Returns its height in lines. What is drawn carries its series' number as its label."""
    drawn = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    handles = {label: drawn[str(at)] for at, label in enumerate(labels) if str(at) in drawn}
    if not handles:
        return 0
    # Matplotlib leaves out a label that starts with an underscore.
    texts = [re.sub("^_", " _", _wrapped(label, room - 8)) for label in handles]
    across = max(1, room // (max(map(len, texts)) + 8))
    figure.legend(handles.values(), texts, loc="outside lower center", ncols=across)
    return math.ceil(sum(len(text.splitlines()) for text in texts) / across)


def lines(points: pd.DataFrame, axes: Axes) -> None:
    """With intervals. A series without an `x` is a level line, and a NaN `value` breaks a line."""
    for number, own in points.groupby("number"):
        style = _style(number)
        if own["x"].isna().all():
            level = own.iloc[0]
            style.update(marker="", color="#555555")
            axes.axhline(level["value"], **style)
            axes.axhspan(level["low"], level["high"], color=style["color"], alpha=0.1, linewidth=0)
            continue
        if len(own) == 1:
            style["linestyle"] = "none"
        axes.plot(own["x"], own["value"], markevery=math.ceil(len(own) / 12), **style)
        axes.vlines(own["x"], own["low"], own["high"], style["color"], linewidth=0.8)
    axes.set_ylabel(points["panel"].iloc[0])
    axes.locator_params("x", integer=True, nbins=5, steps=[1, 2, 5, 10])


def spaced_lines(points: pd.DataFrame, axes: Axes) -> None:
    """Each series a little beside the last, so that all intervals show."""
    xs, places = points["x"].dropna().unique(), points["number"] - points["number"].mean()
    gap = (points["x"].max() - points["x"].min()) * min(0.015, 0.08 / places.nunique())
    lines(points.assign(x=points["x"] + gap * places).sort_values("x"), axes)
    if len(xs) <= 5:
        axes.set_xticks(xs)


def times(points: pd.DataFrame, axes: Axes) -> None:
    lines(points, axes)
    if points["x"].max() > 20 * points["x"].min():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(LogFormatter())  # The default writes mathtext.
    else:
        axes.set_xlim(0, 1.1 * points["x"].max())


def bars(points: pd.DataFrame, axes: Axes) -> None:
    ends = np.array([points["value"] - points["low"], points["high"] - points["value"]])
    errors = np.nan_to_num(ends).clip(0)
    labels = [_wrapped(label, 28) for label in points["series"]]
    colours = [_style(number)["color"] for number in points["number"]]
    drawn = axes.barh(labels, points["value"], 0.6, color=colours, xerr=errors)
    axes.bar_label(drawn, fmt="%.1f", padding=3, size=7.5)
    axes.set(xlabel=points["panel"].iloc[0], xmargin=0.25)
    axes.yaxis.set_inverted(True)
    axes.label_outer()
    axes.grid(False)


def radar(points: pd.DataFrame, axes: Any) -> None:
    """A spoke for each `x`."""
    values = points.pivot(index="number", columns="x", values="value")[points["x"].unique()]
    angles = np.linspace(0, 2 * np.pi, len(values.columns) + 1)
    for number, own in values.iterrows():
        axes.plot(angles, [*own, own.iloc[0]], **_style(number))
    axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, None), rlabel_position=180)
    axes.set_xticks(angles[:-1], values.columns)
    axes.tick_params(axis="x", pad=12)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.grid(True, axis="both")
    axes.spines["polar"].set_color("#bbbbbb")


def _style(number: int) -> dict[str, Any]:
    """Series differ in more than colour, so that they survive a grey print."""
    cycles = {"color": _COLOURS, "marker": _MARKERS, "linestyle": _DASHES}
    return {key: one[number % len(one)] for key, one in cycles.items()} | {"label": str(number)}


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width)
