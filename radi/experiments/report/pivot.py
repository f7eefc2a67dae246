"""Scores by config keys, as `--rows` and `--columns` ask."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from itertools import product

import pandas as pd

from radi.errors import RadiError
from radi.experiments.report import notes
from radi.experiments.report.names import KIND, TOP_K, labels_of, retriever_name, unique, varying
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.tables import Cell, Table, pivoted, score_cell
from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, Settings
from radi.metrics.base import metric_title

_READ_BY_COPYING = ("retrieval.", "data.", "eval.", "run.dir", EVALUATE)


class Pivot:
    """Places the rows at once, so that a bad key is refused before the long work of testing."""

    def __init__(self, groups: Sequence[Group], down: Sequence[str], across: Sequence[str]):
        self.groups, self.down, self.keys = groups, down, [*down, *across]
        rows = [row for group in groups for row in group.rows]
        names, headings = self._names(rows), labels_of(self._values(rows, across))
        columns = unique(filter(None, headings.values())) or [""]
        self.places: dict[tuple, Row | None] = dict.fromkeys(product(names.values(), columns))
        for row in rows:
            for place in product([names[row]], [headings[row]] if headings[row] else columns):
                other = self.places[place]
                if other:
                    raise self._clash(other, row)
                self.places[place] = row

    def table(self, warnings: list[str], all_metrics: bool) -> Table:
        groups, scores = self.groups, pd.concat([group.scores for group in self.groups])
        crowded = any(heading for _, heading in self.places) and not all_metrics
        metrics = unique(m for one in groups for m in (one.headline if crowded else one.metrics))
        found = {(x.row, x.metric): score_cell(x, interval=False) for x in scores.itertuples()}
        lines = pivoted(
            (Cell(name), Cell(metric_title(metric), heading), found.get((row, metric), Cell("-")))
            for metric in metrics
            for (name, heading), row in self.places.items()
        )
        remarks = unique(
            x for one in groups for x in notes.legend(one, False) + notes.group_notes(one)
        )
        placed = [row for row in self.places.values() if row]
        if unique(placed) != placed:
            remarks.insert(
                0, "A system that does not read the columns' key stands in each of them."
            )
        title = f"{'Results' if len(groups) > 1 else groups[0].title} by {' and '.join(self.keys)}"
        caption = "" if len(groups) > 1 else notes.caption(groups[0])
        return Table(title, caption, lines, warnings, remarks)

    def _names(self, rows: Sequence[Row]) -> dict[Row, str]:
        """Baselines are named for what they are, whatever the keys."""
        several_models = len({row.model for row in rows if not row.copies}) > 1
        settings = {}
        for row, values in self._values(rows, self.down).items():
            own = {}
            if EVALUATE not in self.keys and (row.copies or (several_models and row.model)):
                own[EVALUATE] = "copy" if row.copies else row.model_name
            if row.facts["k"] == 0 and any("retrieval." in key for key in self.keys):
                own[KIND] = "none"
            settings[row] = own | {k: v for k, v in values.items() if v not in (None, [])}
        return {row: name or row.model_name for row, name in labels_of(settings).items()}

    def _values(self, rows: Sequence[Row], keys: Sequence[str]) -> dict[Row, Settings]:
        """Of the keys that each row reads, with numbers ascending."""
        values: dict[Row, Settings] = {row: {} for row in rows}
        for row, key in product(rows, keys):
            bare, seeds = key.removeprefix(AT_EVALUATION), "+".join(map(str, row.facts["seeds"]))
            config = row.training_config if AT_EVALUATION + key in self.keys else row.config
            config = config | {
                KIND: retriever_name(config),
                EVALUATE: row.model_name,
                "seed": seeds,
            }
            unread = row.facts["k"] == 0 and bare.startswith("retrieval.")
            unread |= row.copies and (bare == TOP_K or not bare.startswith(_READ_BY_COPYING))
            if bare in config and not unread:
                values[row][key if bare in self.keys else bare] = config[bare]
        numbers = {r: [v if is_number(v) else 0 for v in values[r].values()] for r in rows}
        return {row: values[row] for row in sorted(rows, key=numbers.__getitem__)}

    def _clash(self, one: Row, other: Row) -> RadiError:
        """The key to add is an axis of the sweep, if one will do."""
        start = f"'{one.lettered}' and '{other.lettered}' fall in one cell"
        axes = varying([one.settings, other.settings])
        differing = varying([one.config, other.config])
        for key in [*axes, *differing]:
            if key in differing and key not in self.keys and not key.startswith(AT_EVALUATION):
                remedy = f"use --rows {','.join([*self.down, key])}"
                return RadiError(f"{start}, and differ in {key}; {remedy}")
        for key in axes:
            if key in self.keys:
                remedy = f"add {AT_EVALUATION}{key} to --rows or --columns"
                return RadiError(f"{start}, and were trained with another {key}; {remedy}")
        return RadiError(f"{start}, and no key tells them apart; name the evaluations' own folders")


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
    parts = [groups] if "data.path" in keys else [[group] for group in groups]
    return [Pivot(part, down, across) for part in parts]
