"""Which points each figure shows: scores against k, step and time, answers, and training."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from radi.experiments.report.answers import by_label
from radi.experiments.report.figures import Chart, bars, lines, radar, spaced_lines, times
from radi.experiments.report.names import KIND, TOP_K, grouped, labels_of, only, unique, varying
from radi.experiments.report.notes import caption, figure_warning
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, Settings, slug
from radi.metrics.base import metric_title

_NOT_DRAWN = ("rouge1", "rouge_l", "redundancy", "answer_length", "seconds", "tokens_per_second")
_BARS = {
    "precision-recall": ("Precision, recall and F1", ["precision", "recall", "f1"]),
    "copying": ("Copy rate, redundancy and drift", ["copy_rate", "redundancy", "drift"]),
}
_RADAR = ["f1", "precision", "recall", "rouge1", "rouge_l"]
_MOST_POINTS = 150


def score_charts(group: Group, number: int | None) -> Iterator[Chart]:
    """Against k and step if a system has several, and against time if several were timed."""
    metrics = [one for one in group.metrics if not (group.has_answers and one in _NOT_DRAWN)]
    metrics = metrics or group.metrics

    def chart(title: str, points: pd.DataFrame, x_label: str) -> Chart:
        name = f"{slug(title)}-{number}" if number else slug(title)
        title = f"{title}: {group.title}" if number else title
        text = f"{caption(group)}. Bars and bands are 95% intervals over examples."
        return Chart(name, title, text, points, spaced_lines, x_label, figure_warning([group]))

    points = _points(group, metrics, _series_by_k(group.rows), "k")
    if points.duplicated(["panel", "series"]).any():
        by_k, first = chart("Score against k", points, "passages retrieved, k"), points["metric"][0]
        yield by_k
        alone = points[points["metric"] == first]
        yield replace(by_k, name=f"{by_k.name}-{slug(first)}", points=alone, in_page=False)

    # A run's labels differ in the step alone where its settings do.
    series = {row: re.sub(r", step=\d+", "", row.lettered) for row in group.rows}
    points = _points(group, metrics, series, "step")
    points = points[points.duplicated(["panel", "series"], keep=False)]
    if len(points):
        yield chart("Score against step", points, "step")

    series = {row: row.lettered for row in group.rows if not row.copies}
    points = _points(group, group.headline, series, "seconds_per_example").dropna(subset="x")
    if points["series"].nunique() > 1:
        by_time = chart("Quality against time", points, "seconds an example, without retrieval")
        hardware = unique(filter(None, (row.facts["hardware"] for row in series)))
        by_time.caption += f" Timed on: {'; '.join(hardware) or 'unknown hardware'}."
        yield replace(by_time, plot=times)


def _points(group: Group, metrics: list[str], series: dict[Row, str], fact: str) -> pd.DataFrame:
    """A fact of 0, such as no passages, makes a level line."""
    rows = [row for row in series if is_number(row.facts[fact])]
    xs = [row.facts[fact] or math.nan for row in rows]
    places = pd.DataFrame({"row": rows, "series": map(series.get, rows), "x": xs}, dtype=object)
    scores = group.scores[group.scores["metric"].isin(metrics)].dropna(subset="value")
    levels_last = places.astype({"x": float}).sort_values("x", key=pd.isna, kind="stable")
    points = levels_last.merge(scores, on="row")
    return points.assign(panel=points["metric"].map(metric_title))


def _series_by_k(rows: Sequence[Row]) -> dict[Row, str]:
    """Rows that differ in k alone share a name, and so a line. The others keep their labels."""
    rest = {row: _apart_from_k(row) for row in rows if row.facts["k"]}
    parts = grouped(rest, lambda row: (row.letter, repr(sorted(rest[row].items())))).values()
    joined = [r for own in parts if len({r.facts["k"] for r in own}) == len(own) > 1 for r in own]
    always = [EVALUATE, KIND, AT_EVALUATION + KIND, AT_EVALUATION + TOP_K]
    keys = unique([*always, *varying([rest[row] for row in joined])])
    names = labels_of({row: row.named(only(rest[row], keys)) for row in joined})
    in_full = labels_of({row: only(rest[row], keys) for row in joined})
    if len(set(names.values())) < len(set(in_full.values())):  # Two encoders have one name.
        names = in_full
    names = {row: f"{name} ({row.letter})" if row.letter else name for row, name in names.items()}
    return {row: names.get(row, row.lettered) for row in rows}


def _apart_from_k(row: Row) -> Settings:
    """Where k is set at evaluation, the k of training is a setting like any other."""
    rest = {EVALUATE: row.model, KIND: row.training_config.get(KIND)} | row.settings
    late = AT_EVALUATION + TOP_K
    rest |= {late: "as shown"} if late in rest else {TOP_K: None}
    return {key: value for key, value in rest.items() if value is not None}


def answer_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    """The SPREAD paper's Figures 1, 4 and 5."""
    scores = by_label(groups).dropna(subset="value").rename(columns={"label": "series"})
    alike = scores.groupby(["metric", "series"], sort=False)[["value", "low", "high"]]
    # A mean over some data sets would not compare with one over all.
    means = alike.mean()[alike.size() == len(groups)].reset_index()
    means["panel"] = means["metric"].map(metric_title)
    text = f"{caption(groups[0])}. Lines on bars are 95% intervals over questions."
    if len(groups) > 1:
        text = f"Means over {', '.join(group.title for group in groups)}."
        means[["low", "high"]] = math.nan
    lacking = {row.label for group in groups for row in group.rows} - set(means["series"])
    if lacking:
        text += (
            f" Not shown, for want of one result on each data set: {'; '.join(sorted(lacking))}."
        )
    warning = figure_warning(groups)
    for name, (title, metrics) in _BARS.items():
        points = means[means["metric"].isin(metrics)]
        if len(points):
            yield Chart(name, title, text, points, bars, warning=warning)
    spokes = means[means["metric"].isin(_RADAR)]
    if spokes["metric"].nunique() > 2:
        points = spokes.assign(x=spokes["panel"], panel="")
        yield Chart("radar", "Answer quality", text, points, radar, warning=warning)


def training_charts(rows: Sequence[Row]) -> Iterator[Chart]:
    logs = [(row, [x for x in log if isinstance(x, dict)]) for row in rows for log in row.logs]
    holdouts = [entry for _, log in logs for entry in log if entry.get("event") == "holdout"]
    scored = unique(metric for entry in holdouts for metric in entry.get("scores") or {})
    panels = {("train", "loss"): "Training loss", ("holdout", "loss"): "Holdout loss"}
    for metric in ["f1"] if "f1" in scored else scored[:1]:
        panels["holdout", metric] = f"Holdout {metric_title(metric)}"
    curves = []
    for (event, key), panel in panels.items():
        for row, log in logs:
            entries = [x | (x.get("scores") or {}) for x in log if x.get("event") == event]
            pairs = [(entry.get("step"), entry.get(key)) for entry in entries]
            curve = pd.DataFrame(
                [x for x in pairs if all(map(is_number, x))], columns=["x", "value"]
            )
            if len(curve):
                means = curve.groupby(curve.index // math.ceil(len(curve) / _MOST_POINTS)).mean()
                means.loc[len(means)] = math.nan  # So that the next seed begins a line of its own.
                curves.append(
                    means.assign(panel=panel, series=row.label, low=math.nan, high=math.nan)
                )
    text = (
        f"A line for each run. A log of over {_MOST_POINTS} points is averaged in bins. "
        "The holdout is kept aside from the training data."
    )
    unfiltered = any(entry.get("unfiltered") for entry in holdouts)
    warning = "some holdout scores are UNFILTERED." if unfiltered else ""
    if curves:
        yield Chart("training", "Training", text, pd.concat(curves), lines, "step", warning)
