"""A report's charts: score against k, those of the SPREAD paper, and the training curves."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from radi.experiments.report.figures import (
    COLOURS,
    DASHES,
    MARKERS,
    Chart,
    Style,
    distinct_style,
    wrapped,
)
from radi.experiments.report.names import assignments, grouped, in_order, varying
from radi.experiments.report.notes import figure_warning, group_caption, group_letters, timed_on
from radi.experiments.report.results import Group, Row, Score, is_number
from radi.experiments.report.study import Training
from radi.experiments.report.tables import systems
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, row_label, slug
from radi.metrics.base import metric_title

_K = "retrieval.top_k"
_LATE_K = AT_EVALUATION + _K
_NOT_DRAWN = ("rouge1", "rouge_l", "redundancy", "answer_length", "seconds", "tokens_per_second")
Scores = dict[str, dict[str, Score]]
"""By metric, then by label."""

_BARS = {
    "precision-recall": ("Precision, recall and F1", ("precision", "recall", "f1")),
    "copying": ("Copy rate, redundancy and drift", ("copy_rate", "redundancy", "drift")),
}
_AGAINST_TIME = ("bleu4", "cider", "f1")
_RADAR = ("f1", "precision", "recall", "rouge1", "rouge_l")
Curve = list[tuple[float, float]]

_MOST_POINTS = 150


class Series(NamedTuple):
    label: str
    rows: list[Row]


def k_charts(group: Group, name: str, title: str) -> list[Chart]:
    """All metrics side by side, and the first alone; nothing unless some system has several k."""
    series = series_of(group)
    metrics = [m for m in group.metrics if not (group.scores_each_example and m in _NOT_DRAWN)]
    if not (metrics and any(one.rows[1:] for one in series)):
        return []
    levels = [one for one in series if one.rows[0].k == 0]
    marks = [one for one in series if one not in levels]
    styles = [
        distinct_style(at) | {"linestyle": "-" if one.rows[1:] else "none"}
        for at, one in enumerate(marks)
    ]
    styles += [
        {"color": "#555555", "linestyle": DASHES[(at + 1) % len(DASHES)], "linewidth": 1}
        for at in range(len(levels))
    ]
    styled = list(zip([*marks, *levels], styles, strict=True))
    chart = Chart(
        name,
        title,
        f"{group_caption(group)}. Bars and bands are 95% intervals over examples.",
        [partial(_k_panel, metric, styled) for metric in metrics],
        [(one.label, style) for one, style in styled],
        figure_warning([group]),
    )
    alone = replace(
        chart, name=f"{name}-{slug(metrics[0])}", panels=chart.panels[:1], panel_height=2.7
    )
    return [chart, replace(alone, in_page=False)]


def series_of(group: Group) -> list[Series]:
    """Rows on one line differ in k alone. Lines come first, and then single rows."""
    letters = group_letters(group)
    rows = [row for row in group.rows if row.k is not None]
    keys = varying([_apart_from_k(row) for row in rows])

    def line_of(row: Row) -> Hashable:
        rest = sorted(assignments(_apart_from_k(row), keys))
        return row.model, row.retriever, letters.get(row), _LATE_K in row.settings, *rest

    parts = [sorted(part, key=lambda row: row.k or 0) for part in grouped(rows, line_of).values()]
    lines = [part for part in parts if len({row.k for row in part}) == len(part) > 1]
    series = [Series(_name(line[0], [other[0] for other in lines]), line) for line in lines]
    series += [Series(row.label, [row]) for part in parts if part not in lines for row in part]
    return [
        one._replace(label=f"{one.label} ({letters[one.rows[0]]})") if letters else one
        for one in series
    ]


def _apart_from_k(row: Row) -> dict[str, Any]:
    """Where k is set at evaluation, the k of training is a setting like any other."""
    axis = _LATE_K if _LATE_K in row.settings else _K
    named_apart = (axis, "retrieval.kind", f"{AT_EVALUATION}retrieval.kind", EVALUATE, "seed")
    return {key: value for key, value in row.settings.items() if key not in named_apart}


def _name(row: Row, lines: Sequence[Row]) -> str:
    """System and retriever, and whatever else tells this line from others of the two."""
    alike = [
        other for other in lines if (other.model, other.retriever) == (row.model, row.retriever)
    ]
    settings, keys = _apart_from_k(row), varying(list(map(_apart_from_k, alike)))
    own = {key: settings[key] for key in keys if key in settings}
    name = row_label({EVALUATE: row.model, "retrieval.kind": row.retriever or "retrieval", **own})
    return f"{name}, k set at evaluation" if _LATE_K in row.settings else name


def _k_panel(metric: str, styled: Sequence[tuple[Series, Style]], axes: Axes) -> None:
    ks = sorted({row.k for series, _ in styled for row in series.rows if row.k})
    marks = sum(bool(series.rows[0].k) for series, _ in styled)
    # Each series stands a little beside the last, so that their bars do not hide each other.
    step = (ks[-1] - ks[0]) * min(0.018, 0.09 / marks)
    for at, (series, style) in enumerate(styled):
        points = [(row.k or 0, score) for row in series.rows if (score := row.score(metric))]
        if points and not points[0][0]:
            axes.axhline(points[0][1].value, zorder=1.5, **style)
            if bounds := points[0][1].interval:
                axes.axhspan(*bounds, color="#555555", alpha=0.1, linewidth=0)
        elif points:
            shift = step * (at - (marks - 1) / 2)
            axes.plot([k + shift for k, _ in points], [one.value for _, one in points], **style)
            for k, score in points:
                if score.interval:
                    axes.plot([k + shift] * 2, score.interval, color=style["color"], linewidth=0.8)
    if len(ks) <= 8:
        axes.set_xticks(ks)
    axes.set(xlabel="passages retrieved, k", ylabel=metric_title(metric))


def time_charts(group: Group, name: str, title: str) -> list[Chart]:
    """Nothing unless several rows were timed."""
    seconds = {row: s for row in group.rows if (s := row.cost_and_variety["seconds_per_example"])}
    timed = {row: value for row, value in seconds.items() if not row.copies}
    wanted = [metric for metric in _AGAINST_TIME if metric in group.metrics] or group.metrics[:1]
    if len(timed) < 2 or not wanted:
        return []
    styles = {row: distinct_style(at) | {"linestyle": "none"} for at, row in enumerate(timed)}
    letters = group_letters(group)
    caption = f"{group_caption(group)}. Bars are 95% intervals over examples. Time is that of "
    chart = Chart(
        name,
        title,
        f"{caption}generating, without retrieval{timed_on(group)}.",
        [partial(_time_panel, metric, timed, styles) for metric in wanted],
        [(f"{r.label} ({letters[r]})" if letters else r.label, s) for r, s in styles.items()],
        figure_warning([group]),
        panel_height=2.6,
    )
    return [chart]


def _time_panel(
    metric: str, seconds: dict[Row, float], styles: dict[Row, Style], axes: Axes
) -> None:
    for row, time in seconds.items():
        if score := row.score(metric):
            axes.plot([time], [score.value], **styles[row])
            if score.interval:
                axes.plot([time] * 2, score.interval, color=styles[row]["color"], linewidth=0.8)
    if max(seconds.values()) > 20 * min(seconds.values()):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.set_xlim(0, 1.1 * max(seconds.values()))
    axes.set(xlabel="seconds an example", ylabel=metric_title(metric))


def qa_charts(groups: Sequence[Group]) -> list[Chart]:
    found = systems(groups)
    # A mean over some data sets would not compare with one over all.
    complete = {label: list(filter(None, rows)) for label, rows in found.items() if all(rows)}
    if not complete:
        return []
    warning = figure_warning(groups)
    if groups[1:]:
        caption = f"Means over {', '.join(group.title for group in groups)}."
    else:
        caption = f"{group_caption(groups[0])}."
    if lacking := [label for label in found if label not in complete]:
        caption += f" Not shown, for want of one result on each data set: {'; '.join(lacking)}."

    charts = []
    for name, (title, metrics) in _BARS.items():
        if scores := _mean_scores(complete, metrics):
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
    scores = {m: s for m, s in _mean_scores(complete, _RADAR).items() if len(s) == len(complete)}
    if len(scores) > 2:
        legend = [(label, distinct_style(at)) for at, label in enumerate(complete)]
        title, panel = "Answer quality", partial(_radar, list(complete), scores)
        charts.append(Chart("radar", title, caption, [panel], legend, warning, 3.1, polar=True))
    return charts


def _mean_scores(rows_by_label: dict[str, list[Row]], metrics: Sequence[str]) -> Scores:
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
    axes.set(xlabel=metric_title(metric), ylim=(len(labels) - 0.5, -0.5))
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
    axes.set_xticks(angles[:-1], list(map(metric_title, scores)))
    axes.set_ylim(0, rings[-1])
    axes.set_rgrids(rings[1:-1], angle=180, size=7, color="#555555", ha="center", va="center")
    axes.tick_params(axis="x", pad=-1)
    for text, side in zip(axes.get_xticklabels(), np.sin(angles), strict=False):
        text.set_horizontalalignment(
            "center" if abs(side) < 0.1 else "left" if side > 0 else "right"
        )
    axes.grid(True, axis="both", color="#d8d8d8")
    axes.spines["polar"].set_color("#bbbbbb")


def training_charts(trainings: Sequence[Training]) -> list[Chart]:
    styles = _styles(trainings)
    holdouts = [row for one in trainings for row in one.log if row.get("event") == "holdout"]
    scored = in_order(metric for row in holdouts for metric in row.get("scores") or {})
    wanted = {"Training loss": ("train", "loss")}
    for metric in ["f1"] if "f1" in scored else scored[:1]:
        wanted[f"Holdout {metric_title(metric)}"] = ("holdout", metric)
    panels = []
    for title, (event, key) in wanted.items():
        curves = [(_curve(one, event, key), styles[one.label]) for one in trainings]
        if any(curve for curve, _ in curves):
            panels.append(partial(_curves_panel, title, curves))
    caption = (
        f"A line for each run. A log of over {_MOST_POINTS} points is averaged in bins. "
        "The holdout is kept aside from the training data."
    )
    unfiltered = any(row.get("unfiltered") for row in holdouts)
    warning = "Warning: some holdout scores are UNFILTERED." if unfiltered else ""
    legend = list(styles.items()) if len(styles) > 1 else []
    chart = Chart("training", "Training", caption, list(panels), legend, warning, panel_height=2.4)
    return [chart] if panels else []


def _styles(trainings: Sequence[Training]) -> dict[str, Style]:
    """A colour for each retriever and a dash for each of its runs, where that tells them apart."""
    retrievers = {one.label: one.retriever for one in trainings}
    counts = Counter(retrievers.values())
    if not (1 < len(counts) <= len(COLOURS) and max(counts.values()) <= len(DASHES)):
        return {label: distinct_style(at) for at, label in enumerate(retrievers)}
    colours = dict(zip(sorted(counts), COLOURS, strict=False))
    seen: Counter[str] = Counter()
    styles = {}
    for label, retriever in retrievers.items():
        at = seen[retriever]
        styles[label] = {
            "color": colours[retriever],
            "linestyle": DASHES[at],
            "marker": MARKERS[at],
        }
        seen[retriever] += 1
    return styles


def _curve(training: Training, event: str, key: str) -> Curve:
    rows = (row for row in training.log if row.get("event") == event)
    pairs = ((row["step"], (row.get("scores") or row).get(key)) for row in rows)
    points = [(step, value) for step, value in pairs if is_number(step) and is_number(value)]
    size = max(1, math.ceil(len(points) / _MOST_POINTS))
    bins = (points[start : start + size] for start in range(0, len(points), size))
    return [(fmean(step for step, _ in one), fmean(value for _, value in one)) for one in bins]


def _curves_panel(title: str, curves: Sequence[tuple[Curve, Style]], axes: Axes) -> None:
    for curve, style in curves:
        if curve:
            every = math.ceil(len(curve) / 8)
            axes.plot(*zip(*curve, strict=True), markevery=every, markersize=3, lw=1, **style)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="step", ylabel=title)
    axes.set_xlim(left=0)
