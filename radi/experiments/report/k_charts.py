"""Score against k: a line for each system and retriever, and baselines as reference marks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from radi.experiments.report import remarks
from radi.experiments.report.drawing import DASHES, Chart, Style, distinct_style
from radi.experiments.report.names import assignments, metric_name, varying
from radi.experiments.report.rows import Group, Row
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, label, slug

_K = "retrieval.top_k"
_LATE_K = AT_EVALUATION + _K
_FOR_ANSWERS = ("precision", "recall", "f1", "exact_match", "drift", "copy_rate")


class Series(NamedTuple):
    label: str
    rows: list[Row]


def k_charts(group: Group, name: str, title: str) -> list[Chart]:
    """All metrics side by side, and the first alone; nothing unless some system has several k."""
    series = series_of(group)
    metrics = [metric for metric in group.metrics if not group.is_qa or metric in _FOR_ANSWERS]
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
        f"{remarks.caption(group)}. Bars and bands are 95% intervals over examples.",
        [partial(_panel, metric, styled) for metric in metrics],
        [(one.label, style) for one, style in styled],
        remarks.figure_warning([group]),
    )
    alone = replace(
        chart, name=f"{name}-{slug(metrics[0])}", panels=chart.panels[:1], panel_height=2.7
    )
    return [chart, replace(alone, in_page=False)]


def series_of(group: Group) -> list[Series]:
    """Rows on one line differ in k alone. Lines come first, and then single rows."""
    letters = remarks.letters(group)
    rows = [row for row in group.rows if row.k is not None]
    keys = varying([_apart_from_k(row) for row in rows])

    def line_of(row: Row) -> Hashable:
        rest = sorted(assignments(_apart_from_k(row), keys))
        return row.model, row.retriever, letters.get(row), _LATE_K in row.settings, *rest

    parts = [sorted(part, key=lambda row: row.k or 0) for part in _split(rows, line_of)]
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
    return {k: v for k, v in row.settings.items() if k not in (axis, "retrieval.kind", EVALUATE)}


def _name(row: Row, lines: Sequence[Row]) -> str:
    """System and retriever, and whatever else tells this line from others of the two."""
    alike = [
        other for other in lines if (other.model, other.retriever) == (row.model, row.retriever)
    ]
    settings, keys = _apart_from_k(row), varying(list(map(_apart_from_k, alike)))
    own = {key: settings[key] for key in keys if key in settings}
    name = label({EVALUATE: row.model, "retrieval.kind": row.retriever or "retrieval", **own})
    return f"{name}, k set at evaluation" if _LATE_K in row.settings else name


def _split(rows: Sequence[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    parts: dict[Hashable, list[Row]] = {}
    for row in rows:
        parts.setdefault(key(row), []).append(row)
    return list(parts.values())


def _panel(metric: str, styled: Sequence[tuple[Series, Style]], axes: Axes) -> None:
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
    axes.set(xlabel="passages retrieved, k", ylabel=metric_name(metric))
