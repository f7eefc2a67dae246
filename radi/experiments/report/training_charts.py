"""Loss and holdout score against the step, from each run's log."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from radi.experiments.report.drawing import COLOURS, DASHES, MARKERS, Chart, Style, distinct_style
from radi.experiments.report.names import in_order, metric_name
from radi.experiments.report.results import is_number
from radi.experiments.report.study import Training

Curve = list[tuple[float, float]]

_MOST_POINTS = 150


def training_charts(trainings: Sequence[Training]) -> list[Chart]:
    styles = _styles(trainings)
    holdouts = [row for one in trainings for row in one.log if row.get("event") == "holdout"]
    scored = in_order(metric for row in holdouts for metric in row.get("scores") or {})
    wanted = {"Training loss": ("train", "loss")}
    for metric in ["f1"] if "f1" in scored else scored[:1]:
        wanted[f"Holdout {metric_name(metric)}"] = ("holdout", metric)
    panels = []
    for title, (event, key) in wanted.items():
        curves = [(_curve(one, event, key), styles[one.label]) for one in trainings]
        if any(curve for curve, _ in curves):
            panels.append(partial(_panel, title, curves))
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


def _panel(title: str, curves: Sequence[tuple[Curve, Style]], axes: Axes) -> None:
    for curve, style in curves:
        if curve:
            every = math.ceil(len(curve) / 8)
            axes.plot(*zip(*curve, strict=True), markevery=every, markersize=3, lw=1, **style)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="step", ylabel=title)
    axes.set_xlim(left=0)
