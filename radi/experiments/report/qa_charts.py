"""The SPREAD paper's figures: precision beside recall, copying beside redundancy, and the radar."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from radi.experiments.report import remarks
from radi.experiments.report.drawing import Chart, distinct_style, wrapped
from radi.experiments.report.names import metric_name
from radi.experiments.report.qa_tables import systems
from radi.experiments.report.rows import Group, Row, Score

Scores = dict[str, dict[str, Score]]
"""By metric, then by label."""

_BARS = {
    "precision-recall": ("Precision, recall and F1", ("precision", "recall", "f1")),
    "copying": ("Copy rate, redundancy and drift", ("copy_rate", "redundancy", "drift")),
}
_RADAR = ("f1", "precision", "recall", "rouge1", "rouge_l")


def qa_charts(groups: Sequence[Group]) -> list[Chart]:
    found = systems(groups)
    # A mean over some data sets would not compare with one over all.
    complete = {label: list(filter(None, rows)) for label, rows in found.items() if all(rows)}
    if not complete:
        return []
    warning = remarks.figure_warning(groups)
    if groups[1:]:
        caption = f"Means over {', '.join(group.title for group in groups)}."
    else:
        caption = f"{remarks.caption(groups[0])}."
    if lacking := [label for label in found if label not in complete]:
        caption += f" Not shown, for want of one result on each data set: {'; '.join(lacking)}."

    charts = []
    for name, (title, metrics) in _BARS.items():
        if scores := _scores(complete, metrics):
            labels = list(complete)
            lines = max(wrapped(label, 24).count("\n") + 1 for label in labels)
            chart = Chart(
                name,
                title,
                caption + " Lines are 95% intervals over questions." * (len(groups) == 1),
                [partial(_bars, metric, labels, values) for metric, values in scores.items()],
                warning=warning,
                panel_height=0.6 + (0.12 + 0.13 * lines) * len(labels),
                shares_labels=True,
            )
            charts.append(chart)
    scores = {m: s for m, s in _scores(complete, _RADAR).items() if len(s) == len(complete)}
    if len(scores) > 2:
        legend = [(label, distinct_style(at)) for at, label in enumerate(complete)]
        title, panel = "Answer quality", partial(_radar, list(complete), scores)
        charts.append(Chart("radar", title, caption, [panel], legend, warning, 3.1, polar=True))
    return charts


def _scores(rows_by_label: dict[str, list[Row]], metrics: Sequence[str]) -> Scores:
    scores: Scores = {}
    for metric in metrics:
        for label, rows in rows_by_label.items():
            found = [score for row in rows if (score := row.score(metric))]
            if len(found) == len(rows):
                mean = Score(fmean(score.value for score in found), None, None)
                scores.setdefault(metric, {})[label] = mean if found[1:] else found[0]
    return scores


def _bars(metric: str, labels: Sequence[str], scores: dict[str, Score], axes: Axes) -> None:
    ends = [max(score.value, *score.interval or [0]) for score in scores.values()]
    for at, label in enumerate(labels):
        score = scores.get(label)
        if score:
            axes.barh(at, score.value, 0.62, color=distinct_style(at)["color"], alpha=0.85)
        if score and score.interval:
            axes.plot(score.interval, [at, at], color="#333333", linewidth=0.9)
        end = max(score.value, *score.interval or [0]) if score else 0
        text = f"{score.value:.1f}" if score else "missing"
        axes.annotate(text, (end, at), (3, 0), textcoords="offset points", va="center", size=7.5)
    axes.set_yticks(range(len(labels)), [wrapped(label, 24) for label in labels])
    axes.set(xlabel=metric_name(metric), ylim=(len(labels) - 0.5, -0.5))
    axes.set_xlim(0, 1.25 * max(ends) or 1)
    axes.tick_params(axis="y", length=0)
    axes.grid(False)


def _radar(labels: Sequence[str], scores: Scores, axes: Any) -> None:
    angles = np.linspace(0, 2 * np.pi, len(scores) + 1)
    for at, label in enumerate(labels):
        values = [by_label[label].value for by_label in scores.values()]
        axes.plot(angles, values + values[:1], markersize=3.5, linewidth=1.1, **distinct_style(at))
    highest = max(score.value for by_label in scores.values() for score in by_label.values())
    rings = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, max(highest * 1.03, 1))
    axes.set_theta_offset(np.pi / 2)
    axes.set_theta_direction(-1)
    axes.set_xticks(angles[:-1], list(map(metric_name, scores)))
    axes.set_ylim(0, rings[-1])
    axes.set_rgrids(rings[1:-1], angle=180, size=7, color="#555555", ha="center", va="center")
    axes.tick_params(axis="x", pad=-1)
    for text, side in zip(axes.get_xticklabels(), np.sin(angles), strict=False):
        text.set_horizontalalignment(
            "center" if abs(side) < 0.1 else "left" if side > 0 else "right"
        )
    axes.grid(True, axis="both", color="#d8d8d8")
    axes.spines["polar"].set_color("#bbbbbb")
