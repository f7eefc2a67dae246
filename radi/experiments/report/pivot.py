"""Scores by config keys, as `--rows` and `--columns` ask."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from radi.errors import RadiError
from radi.experiments.report.names import (
    KIND,
    TOP_K,
    assignments,
    first_distinct,
    retriever_name,
    unique,
    varying,
)
from radi.experiments.report.notes import group_legend, group_notes, table_warnings
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.scores import scores_of
from radi.experiments.report.study import Absent
from radi.experiments.report.tables import (
    Column,
    Entry,
    Table,
    laid_out,
    score_entry,
    table_caption,
)
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, Settings, row_label
from radi.metrics.base import metric_title

_READ_BY_COPYING = ("retrieval.", "data.", "eval.", "run.dir", EVALUATE)
_REPEATED = "A system that does not read the columns' setting stands in each of them."


class Pivot(NamedTuple):
    title: str
    groups: Sequence[Group]
    places: dict[tuple[str, str], Row | None]
    """By the row's name and the column's heading, in the order of the table."""


def plan_pivots(groups: Sequence[Group], down: Sequence[str], across: Sequence[str]) -> list[Pivot]:
    """One for each group, unless the data set is one of the keys."""
    keys = [*down, *across]
    if not (keys and groups[0].rows):
        return []
    known = unique([EVALUATE, *(key for one in groups for row in one.rows for key in row.config)])
    for key in keys:
        if key.removeprefix(AT_EVALUATION) not in known:
            near = difflib.get_close_matches(key, known, n=1)
            remedy = f"did you mean {near[0]}?" if near else f"name a config key, such as {TOP_K}"
            raise RadiError(f"no result records the key '{key}'; {remedy}")
        if keys.count(key) > 1:
            raise RadiError(f"--rows and --columns name {key} twice; leave one out")
    return [
        Pivot(
            f"{'Results' if len(part) > 1 else part[0].title} by {' and '.join(keys)}",
            part,
            _places([row for group in part for row in group.rows], down, across),
        )
        for part in ([groups] if "data.path" in keys else [[group] for group in groups])
    ]


def pivot_table(pivot: Pivot, absent: Sequence[Absent], all_metrics: bool) -> Table:
    title, groups, places = pivot
    crowded = any(heading for _, heading in places) and not all_metrics
    entries = {(x.row, x.metric): score_entry(x, False) for x in scores_of(groups).itertuples()}
    cells = [
        (name, _column(heading, metric), entries.get((row, metric), Entry()))
        for metric in unique(
            m for one in groups for m in (one.headline if crowded else one.metrics)
        )
        for (name, heading), row in places.items()
    ]
    placed = [row for row in places.values() if row]
    notes = [_REPEATED] if unique(placed) != placed else []
    notes += [note for one in groups for note in (*group_legend(one, False), *group_notes(one))]
    caption = "" if len(groups) > 1 else table_caption(groups[0])
    return Table(title, caption, *laid_out(cells), table_warnings(groups, absent), unique(notes))


def _column(heading: str, metric: str) -> Column:
    return Column(heading, metric_title(metric)) if heading else Column(metric_title(metric))


def _places(
    rows: Sequence[Row], down: Sequence[str], across: Sequence[str]
) -> dict[tuple[str, str], Row | None]:
    keys = [*down, *across]
    values = {row: _values(row, keys) for row in rows}
    names, headings = _texts(values, down, with_unset=False), _texts(values, across)
    several_models = len({row.model for row in rows if not row.copies}) > 1
    for row, name in names.items():
        parts = []
        if EVALUATE not in keys and (row.copies or (several_models and row.model)):
            parts.append("copy" if row.copies else row.model_name)
        if row.retriever == "none" and any("retrieval." in key for key in keys):
            parts.append("no retrieval")
        names[row] = ", ".join(filter(None, [*parts, name])) or row.model_name

    columns = unique(filter(None, headings.values())) or [""]
    places: dict[tuple[str, str], Row | None] = dict.fromkeys(product(names.values(), columns))
    for row in rows:
        for heading in [headings[row]] if headings[row] else columns:
            other = places[names[row], heading]
            if other:
                raise _clash(other, row, down, keys)
            places[names[row], heading] = row
    return places


def _values(row: Row, keys: Sequence[str]) -> Settings:
    """Without the keys that it does not read. Beside `at_evaluation.KEY`, KEY is the earlier."""
    values = {}
    seeds = "+".join(map(str, row.facts["seeds"]))
    for key in keys:
        bare = key.removeprefix(AT_EVALUATION)
        config = row.config_before_evaluation if AT_EVALUATION + key in keys else row.config
        config = config | {KIND: retriever_name(config), EVALUATE: row.model_name, "seed": seeds}
        idle = row.retriever == "none" and bare.startswith("retrieval.")
        idle |= row.copies and (bare == TOP_K or not bare.startswith(_READ_BY_COPYING))
        if bare in config and not idle:
            values[key] = config[bare]
    return values


def _texts(
    values: dict[Row, Settings], keys: Sequence[str], with_unset: bool = True
) -> dict[Row, str]:
    """Each row's values in brief, or spelled out if two would read the same. Numbers ascend."""

    def numbers(row: Row) -> list[float]:
        return [value if is_number(value) else 0 for value in map(values[row].get, keys)]

    parts: dict[Row, list[str]] = {row: [] for row in sorted(values, key=numbers)}
    for key in keys:
        bare = key.removeprefix(AT_EVALUATION)
        shown = key if any(bare in one for one in values.values()) else bare
        own = {row: one[key] for row, one in values.items() if key in one}
        different = {repr(value): {shown: value} for value in own.values()}
        brief = [row_label(one) for one in different.values()]
        exact = [assignments(one)[0] for one in different.values()]
        texts = dict(
            zip(different, exact if key == "seed" else first_distinct(brief, exact), strict=True)
        )
        for row, value in own.items():
            if with_unset or value not in (None, []):
                parts[row].append(texts[repr(value)])
    return {row: ", ".join(one) for row, one in parts.items()}


def _clash(one: Row, other: Row, down: Sequence[str], keys: Sequence[str]) -> RadiError:
    """The key to add is an axis of the sweep, if one will do."""
    start = f"'{one.lettered}' and '{other.lettered}' fall in one cell"
    axes, differing = varying([one.settings, other.settings]), varying([one.config, other.config])
    for key in [*axes, *differing]:
        if key in differing and key not in keys and not key.startswith(AT_EVALUATION):
            return RadiError(f"{start}, and differ in {key}; use --rows {','.join([*down, key])}")
    early = [key for key in axes if key in keys]
    if early:
        return RadiError(
            f"{start}, and were trained with another {early[0]}; "
            f"add {AT_EVALUATION}{early[0]} to --rows or --columns"
        )
    return RadiError(f"{start}, and no key tells them apart; name the evaluations' own folders")
