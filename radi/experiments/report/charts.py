"""Charts of scores against k, step and time, and of training."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from radi.experiments.report.figures import DASHES, Chart, Style, distinct_style
from radi.experiments.report.names import (
    KIND,
    TOP_K,
    assignments,
    grouped,
    in_order,
    only,
    retriever_name,
    unique,
    varying,
)
from radi.experiments.report.notes import figure_warning, group_caption, timed_on
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.study import Training
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, Settings, row_label, slug
from radi.metrics.base import metric_title

_LATE_K = AT_EVALUATION + TOP_K
_NOT_DRAWN = ("rouge1", "rouge_l", "redundancy", "answer_length", "seconds", "tokens_per_second")
_GREY, _MOST_POINTS = "#555555", 150


class Series(NamedTuple):
    label: str
    points: dict[Row, float]
    """Each row's x, or NaN for a level line."""


def score_charts(group: Group) -> list[Chart]:
    """Against k and step if a system has several, and against time if several were timed."""
    if not group.metrics:
        return []
    charts = []
    metrics = [m for m in group.metrics if not (group.scores_each_example and m in _NOT_DRAWN)]
    metrics = metrics or group.metrics
    by_k, by_step, by_time = _by_k(group.rows), _by_step(group.rows), _by_time(group.rows)
    if any(len(series.points) > 1 for series in by_k):
        chart = _chart("Score against k", group, metrics, by_k, _k_axis, apart=True)
        name, panels = f"{chart.name}-{slug(metrics[0])}", chart.panels[:1]
        charts += [chart, replace(chart, name=name, panels=panels, panel_height=2.7, in_page=False)]
    if by_step:
        charts.append(_chart("Score against step", group, metrics, by_step, _step_axis, apart=True))
    if len(by_time) > 1:
        chart = _chart("Quality against time", group, group.headline, by_time, _time_axis)
        chart.caption += f" Time is that of generating, without retrieval{timed_on(group)}."
        charts.append(replace(chart, panel_height=2.6))
    return charts


def _by_k(rows: Sequence[Row]) -> list[Series]:
    """Rows on one line differ in k alone. Lines come first, then single rows, then levels."""
    rows = sorted((row for row in rows if row.k is not None), key=lambda row: row.k or math.inf)
    keys = varying([_apart_from_k(row) for row in rows])

    def line_of(row: Row) -> Hashable:
        rest = assignments(only(_apart_from_k(row), keys))
        return row.model, row.retriever, row.letter, _LATE_K in row.settings, *rest

    parts = grouped(rows, line_of).values()
    lines = [part for part in parts if len({row.k for row in part}) == len(part) > 1]
    firsts = [line[0] for line in lines]
    named = [(_line_name(line[0], firsts), line) for line in lines]
    named += [(row.lettered, [row]) for part in parts if part not in lines for row in part]
    return [Series(name, {row: row.k or math.nan for row in part}) for name, part in named]


def _apart_from_k(row: Row) -> Settings:
    """Where k is set at evaluation, the k of training is a setting like any other."""
    axis = _LATE_K if _LATE_K in row.settings else TOP_K
    named_apart = (axis, KIND, AT_EVALUATION + KIND, EVALUATE, "seed")
    return {key: value for key, value in row.settings.items() if key not in named_apart}


def _line_name(row: Row, firsts: Sequence[Row]) -> str:
    """System and retriever, and whatever else tells this line from others of the two."""

    def start(one: Row) -> Settings:
        return {EVALUATE: one.model, KIND: retriever_name(one.config)}

    keys = varying([_apart_from_k(other) for other in firsts if start(other) == start(row)])
    name = row_label(start(row) | only(_apart_from_k(row), keys))
    if _LATE_K in row.settings:
        name += ", k set at evaluation"
    return f"{name} ({row.letter})" if row.letter else name


def _by_step(rows: Sequence[Row]) -> list[Series]:
    """A run's labels differ in the step alone where its settings do."""
    steps = {row: row.facts["step"] for row in rows if is_number(row.facts["step"])}
    lines = grouped(steps, lambda row: re.sub(r", step=\d+", "", row.lettered))
    return [Series(name, only(steps, line)) for name, line in lines.items() if len(line) > 1]


def _by_time(rows: Sequence[Row]) -> list[Series]:
    seconds = {row: row.facts["seconds_per_example"] for row in rows if not row.copies}
    return [Series(row.lettered, {row: time}) for row, time in seconds.items() if time]


def _chart(
    title: str,
    group: Group,
    metrics: Sequence[str],
    series: Sequence[Series],
    axis: Callable[[Axes, list[float]], None],
    apart: bool = False,
) -> Chart:
    """With `apart`, each series stands a little beside the last, so that all bars show."""
    xs = sorted({x for one in series for x in one.points.values() if is_number(x)})
    marks = [one for one in series if all(map(is_number, one.points.values()))]
    levels = [one for one in series if one not in marks]
    gap = (xs[-1] - xs[0]) * min(0.018, 0.09 / len(marks)) if apart else 0
    drawn: list[tuple[Series, Style, float]] = []
    for at, one in enumerate(marks):
        style = distinct_style(at) | {"linestyle": "-" if len(one.points) > 1 else "none"}
        drawn.append((one, style, gap * (at - (len(marks) - 1) / 2)))
    for at, one in enumerate(levels, start=1):
        drawn.append((one, {"color": _GREY, "linestyle": DASHES[at % len(DASHES)], "lw": 1}, 0))

    def panel(metric: str, axes: Axes) -> None:
        scores = group.scores[group.scores["metric"] == metric].dropna(subset="value")
        for one, style, shift in drawn:
            points = scores[scores["row"].isin(list(one.points))]
            _plot(points.assign(x=points["row"].map(one.points) + shift), style, axes)
        axes.set_ylabel(metric_title(metric))
        axis(axes, xs)

    return Chart(
        slug(title),
        title,
        f"{group_caption(group)}. Bars and bands are 95% intervals over examples.",
        [partial(panel, metric) for metric in metrics],
        [(one.label, style) for one, style, _ in drawn],
        figure_warning([group]),
    )


def _plot(points: pd.DataFrame, style: Style, axes: Axes) -> None:
    for level in points[points["x"].isna()].itertuples():
        axes.axhline(level.value, zorder=1.5, **style)
        axes.axhspan(level.low, level.high, color=_GREY, alpha=0.1, linewidth=0)
    # Rounded, or a smoothed BLEU of nothing would rise and fall around 1e-12.
    points = points.dropna(subset="x").sort_values("x").round({"value": 6, "low": 6, "high": 6})
    axes.plot(points["x"], points["value"], **style)
    axes.vlines(points["x"], points["low"], points["high"], style["color"], linewidth=0.8)


def _k_axis(axes: Axes, ks: list[float]) -> None:
    axes.set_xlabel("passages retrieved, k")
    if len(ks) <= 8:
        axes.set_xticks(ks)


def _step_axis(axes: Axes, steps: list[float]) -> None:
    axes.set_xlabel("step")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))


def _time_axis(axes: Axes, seconds: list[float]) -> None:
    axes.set_xlabel("seconds an example")
    if seconds[-1] > 20 * seconds[0]:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.set_xlim(0, 1.1 * seconds[-1])


def training_charts(trainings: Sequence[Training]) -> list[Chart]:
    holdouts = [row for one in trainings for row in one.log if row.get("event") == "holdout"]
    scored = in_order(metric for row in holdouts for metric in row.get("scores") or {})
    titles = {("train", "loss"): "Training loss", ("holdout", "loss"): "Holdout loss"}
    for metric in ["f1"] if "f1" in scored else scored[:1]:
        titles["holdout", metric] = f"Holdout {metric_title(metric)}"
    lines = [
        (title, run, row["step"], (row | (row.get("scores") or {})).get(key))
        for (event, key), title in titles.items()
        for run, training in enumerate(trainings)
        for row in training.log
        if row.get("event") == event and is_number(row.get("step"))
    ]
    lines = [line for line in lines if is_number(line[-1])]
    points = pd.DataFrame(lines, columns=["title", "run", "step", "value"]).round(6)
    labels = unique(one.label for one in trainings if one.log)
    styles = {label: distinct_style(at) for at, label in enumerate(labels)}

    def panel(title: str, axes: Axes) -> None:
        for run, curve in points[points["title"] == title].groupby("run"):
            size = math.ceil(len(curve) / _MOST_POINTS)
            means = curve[["step", "value"]].groupby(pd.RangeIndex(len(curve)) // size).mean()
            style, every = styles[trainings[run].label], math.ceil(len(means) / 8)
            axes.plot(means["step"], means["value"], markevery=every, markersize=3, lw=1, **style)
        _step_axis(axes, [])
        axes.set(ylabel=title, xlim=(0, None))

    caption = (
        f"A line for each run. A log of over {_MOST_POINTS} points is averaged in bins. "
        "The holdout is kept aside from the training data."
    )
    panels = [partial(panel, title) for title in points["title"].unique()]
    legend = list(styles.items()) if len(labels) > 1 else []
    chart = Chart("training", "Training", caption, panels, legend, panel_height=2.4)
    if any(row.get("unfiltered") for row in holdouts):
        chart.warning = "Warning: some holdout scores are UNFILTERED."
    return [chart] if lines else []
