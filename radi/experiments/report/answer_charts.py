"""The SPREAD paper's figures of question answering."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from radi.experiments.report.answers import by_label
from radi.experiments.report.figures import Chart, distinct_style, wrapped
from radi.experiments.report.names import unique
from radi.experiments.report.notes import figure_warning, group_caption
from radi.experiments.report.rows import Group
from radi.metrics.base import metric_title

_BARS = {
    "precision-recall": ("Precision, recall and F1", ("precision", "recall", "f1")),
    "copying": ("Copy rate, redundancy and drift", ("copy_rate", "redundancy", "drift")),
}
_RADAR = ("f1", "precision", "recall", "rouge1", "rouge_l")


def answer_charts(groups: Sequence[Group]) -> list[Chart]:
    scores = by_label(groups).dropna(subset="value")
    # A mean over some data sets would not compare with one over all.
    scores = scores[scores.groupby(["label", "metric"])["value"].transform("size") == len(groups)]
    means = scores.groupby(["label", "metric"])[["value", "low", "high"]].mean()
    labels, warning = unique(scores["label"]), figure_warning(groups)
    if not labels:
        return []
    caption, intervals = f"{group_caption(groups[0])}.", " Lines are 95% intervals over questions."
    if groups[1:]:
        caption, intervals = f"Means over {', '.join(group.title for group in groups)}.", ""
        means[["low", "high"]] = np.nan
    if lacking := unique(r.label for group in groups for r in group.rows if r.label not in labels):
        caption += f" Not shown, for want of one result on each data set: {'; '.join(lacking)}."

    charts = []
    values = means["value"].unstack().reindex(labels)
    lines = max(wrapped(label, 24).count("\n") + 1 for label in labels)
    height = 0.6 + (0.12 + 0.13 * lines) * len(labels)
    for name, (title, metrics) in _BARS.items():
        chart = Chart(name, title, caption + intervals, [], [], warning, height, shares_labels=True)
        for metric in (metric for metric in metrics if metric in values):
            chart.panels.append(partial(_bars, metric, means.xs(metric, level=1).reindex(labels)))
        if chart.panels:
            charts.append(chart)
    spokes = values.reindex(columns=_RADAR).dropna(axis="columns")
    if len(spokes.columns) > 2:
        legend = [(label, distinct_style(at)) for at, label in enumerate(labels)]
        title, panel = "Answer quality", partial(_radar, spokes)
        charts.append(Chart("radar", title, caption, [panel], legend, warning, 3.1, polar=True))
    return charts


def _bars(metric: str, scores: pd.DataFrame, axes: Axes) -> None:
    places, ends = range(len(scores)), scores.max(axis="columns").fillna(0)
    colours = [distinct_style(at)["color"] for at in places]
    axes.barh(places, scores["value"], 0.62, color=colours, alpha=0.85)
    axes.hlines(places, scores["low"], scores["high"], "#333333", linewidth=0.9)
    for at, value, end in zip(places, scores["value"], ends, strict=True):
        text = "missing" if pd.isna(value) else f"{value:.1f}"
        axes.annotate(text, (end, at), (3, 0), textcoords="offset points", va="center", size=7.5)
    axes.set_yticks(places, [wrapped(label, 24) for label in scores.index])
    axes.set(xlabel=metric_title(metric), ylim=(len(scores) - 0.5, -0.5))
    axes.set_xlim(0, 1.25 * ends.max() or 1)
    axes.tick_params(axis="y", length=0)
    axes.grid(False)


def _radar(values: pd.DataFrame, axes: Any) -> None:
    """A line for each of its rows, and a spoke for each column."""
    angles = np.linspace(0, 2 * np.pi, len(values.columns) + 1)
    for at, own in enumerate(values.to_numpy()):
        axes.plot(angles, [*own, own[0]], markersize=3.5, linewidth=1.1, **distinct_style(at))
    highest = max(values.to_numpy().max() * 1.03, 1)
    rings = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, highest)
    axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, rings[-1]))
    axes.set_xticks(angles[:-1], list(map(metric_title, values.columns)))
    axes.set_rgrids(rings[1:-1], angle=180, size=7, color="#555555", ha="center", va="center")
    axes.tick_params(axis="x", pad=-1)
    for text, side in zip(axes.get_xticklabels(), np.sin(angles), strict=False):
        text.set(ha="center" if abs(side) < 0.1 else "left" if side > 0 else "right")
    axes.grid(True, axis="both", color="#d8d8d8")
    axes.spines["polar"].set_color("#bbbbbb")
