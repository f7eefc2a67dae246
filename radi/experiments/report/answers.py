"""The SPREAD paper's tables and figures of question answering."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from radi.experiments.report.figures import Chart, distinct_style, wrapped
from radi.experiments.report.names import grouped, unique
from radi.experiments.report.notes import evaluation_notes, figure_warning, group_caption
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.scores import scores_of
from radi.experiments.report.tables import Cell, Column, Entry, Table, laid_out, score_entry
from radi.metrics.base import metric_title
from radi.metrics.bootstrap import pearson

_PAIRS = {
    "Precision and drift": ("precision", "drift"),
    "F1 and copy rate": ("f1", "copy_rate"),
    "Time": ("seconds", "tokens_per_second"),
}
_CORRELATED = {
    "drift": ("precision", "redundancy", "copy_rate", "recall"),
    "copy_rate": ("precision", "recall"),
}
_BARS = {
    "precision-recall": ("Precision, recall and F1", ("precision", "recall", "f1")),
    "copying": ("Copy rate, redundancy and drift", ("copy_rate", "redundancy", "drift")),
}
_RADAR = ("f1", "precision", "recall", "rouge1", "rouge_l")


def _by_label(groups: Sequence[Group]) -> pd.DataFrame:
    """The long table with labels. A label that stands twice in a data set has no score there."""
    scores = scores_of(groups)
    scores["label"] = [row.label for row in scores["row"]]
    return scores.drop_duplicates(["table", "label", "metric"], keep=False)


def across_data_sets(groups: Sequence[Group], warnings: list[str]) -> list[Table]:
    if len(groups) < 2:
        return []
    scores, tables = _by_label(groups), []
    caption = "; ".join(f"{g.title}, {g.results[0].conditions.number_of_examples}" for g in groups)
    for title, pair in _PAIRS.items():
        lines = scores[scores["metric"].isin(pair)]
        if pair[0] not in set(lines["metric"]):
            continue
        cells = [
            (line.label, Column(metric_title(metric), data_set), score_entry(line, interval=False))
            for data_set, own in lines.groupby("table", sort=False)
            for metric in pair
            for line in own[own["metric"] == metric].itertuples()
        ]
        note = "Each pair of columns is another data set: compare down a column, not along a row."
        if lines["starred"].any():
            note += " * differs from the baseline; the table of each data set has the method."
        notes = [note, *evaluation_notes(groups)] if "drift" in pair else [note]
        tables.append(Table(title, caption, *laid_out(cells), warnings, notes))
    return tables


def about_answers(groups: Sequence[Group], warnings: list[str]) -> list[Table]:
    tables = [*(_correlations(of, groups, warnings) for of in _CORRELATED), _data_sets(groups)]
    return [table for table in tables if table.rows]


def _correlations(of: str, groups: Sequence[Group], warnings: list[str]) -> Table:
    rows = [row for g in groups if of in g.metrics for row in g.rows if of in row.first.scores]
    pools = grouped(rows, lambda row: row.label)
    for model, members in grouped(rows, lambda row: row.model_name).items():
        if len({row.label for row in members}) > 1:
            pools[f"{model}, all rows"] = members
    cells = [
        (label, Column(metric_title(metric)), Entry(_correlation(members, of, metric)))
        for label, members in pools.items()
        for metric in _CORRELATED[of]
    ]
    caption = "Pearson's r, a point for each answer, pooled over seeds"
    if len(groups) > 1:
        caption += " and data sets"
    notes = ["r is undefined where either score never varies."]
    if of == "drift":
        notes += evaluation_notes(groups)
    title = f"Correlation of {of.replace('_', ' ')} with other scores"
    return Table(title, caption, *laid_out(cells), warnings, notes)


def _correlation(rows: Sequence[Row], of: str, metric: str) -> str:
    results = [result for row in rows for result in row.results]
    stored = results[0].report.get("correlations") if of == "drift" else None
    if len(results) == 1 and isinstance(stored, dict) and metric in stored:
        r = stored[metric]
    else:
        answers = [scores for result in results for scores in result.example_scores or [{}]]
        if not all(is_number(scores.get(name)) for scores in answers for name in (of, metric)):
            return "missing"
        r = pearson([scores[of] for scores in answers], [scores[metric] for scores in answers])
    return f"{r:+.2f}" if is_number(r) else "undefined"


def _data_sets(groups: Sequence[Group]) -> Table:
    cells: list[Cell] = []
    for group in groups:
        examples = max((result.examples for result in group.results), key=len)
        if not examples:
            continue
        answers = [len(one.references[0].split()) for one in examples if one.references]
        texts = {
            "Questions": f"{len(examples):,}",
            "Question length": f"{fmean(len(one.query.split()) for one in examples):.2f}",
            "Answer length": f"{fmean(answers):.2f}" if answers else "-",
        }
        cells += [(group.title, Column(title), Entry(text)) for title, text in texts.items()]
    caption = "the questions evaluated; mean words of a question, and of its first reference"
    return Table("Data sets", caption, *laid_out(cells, corner="Data set"), minor=True)


def answer_charts(groups: Sequence[Group]) -> list[Chart]:
    scores = _by_label(groups).dropna(subset="value")
    # A mean over some data sets would not compare with one over all.
    scores = scores[scores.groupby(["label", "metric"])["value"].transform("size") == len(groups)]
    means = scores.groupby(["label", "metric"])[["value", "low", "high"]].mean()
    labels, warning = unique(scores["label"]), figure_warning(groups)
    if not labels:
        return []
    caption, intervals = f"{group_caption(groups[0])}.", " Lines are 95% intervals over questions."
    if len(groups) > 1:
        caption, intervals = f"Means over {', '.join(group.title for group in groups)}.", ""
        means[["low", "high"]] = np.nan
    lacking = unique(row.label for group in groups for row in group.rows if row.label not in labels)
    if lacking:
        caption += f" Not shown, for want of one result on each data set: {'; '.join(lacking)}."

    charts = []
    values = means["value"].unstack().reindex(labels)
    lines = max(wrapped(label, 24).count("\n") + 1 for label in labels)
    height = 0.6 + (0.12 + 0.13 * lines) * len(labels)
    for name, (title, metrics) in _BARS.items():
        shown = [metric for metric in metrics if metric in values]
        panels = [partial(_bars, one, means.xs(one, level=1).reindex(labels)) for one in shown]
        if panels:
            chart = Chart(name, title, caption + intervals, panels, [], warning, height)
            charts.append(replace(chart, shares_labels=True))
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
