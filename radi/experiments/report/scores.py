"""The long table of which each view is a pivot: a line for each `row` and `metric`.

`value`, `low` and `high` are means over seeds, and `sd` is the seeds' standard deviation.
`difference` with its `_low` and `_high`, `p` and `p_holm` are against the baseline. What is
unknown is NaN. `starred` and `best` say how a table marks the score.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import pandas as pd

from radi.experiments.report.rows import Group
from radi.experiments.report.significance import LEVEL, Test
from radi.metrics.base import metric_class
from radi.metrics.bootstrap import holm

_KEYS = ["row", "metric"]


def score_table(group: Group, tests: Sequence[Test]) -> pd.DataFrame:
    lines = [
        (row, metric, result.scores.get(metric, math.nan), *result.bounds(metric))
        for row in group.rows
        for metric in group.metrics
        for result in row.results
    ]
    seeds = _frame(lines, [*_KEYS, "value", "low", "high"]).groupby(_KEYS, sort=False)
    # A mean over some of a row's seeds would pass for one over all.
    table = seeds.mean().where(seeds.count().eq(seeds.size(), axis=0))
    table["sd"] = seeds["value"].std().where(table["value"].notna())

    tested = _frame(tests, Test._fields)
    tested["p_holm"] = tested.groupby("metric")["p"].transform(lambda p: holm(p.tolist()))
    table = table.reset_index().merge(tested, how="left", on=_KEYS)
    # BLEU is smoothed, so two scores of nothing can differ far behind the point.
    table["starred"] = (table["p_holm"] < LEVEL) & (_as_shown(table, "difference") != 0)

    merit = _as_shown(table, "value") * [metric_class(one).direction for one in table["metric"]]
    most, least = (merit.groupby(table["metric"]).transform(end) for end in ("max", "min"))
    mixed = any(row.letter for row in group.rows)
    return table.assign(best=(merit == most) & (merit > least) & (not mixed), table=group.title)


def scores_of(groups: Sequence[Group]) -> pd.DataFrame:
    return pd.concat([group.scores for group in groups], ignore_index=True)


def figure(value: float, metric: str, sign: str = "") -> str:
    digits = 3 if metric == "seconds" else 2
    return f"{round(value, digits) or 0.0:{sign}.{digits}f}"  # Never -0.00.


def _as_shown(table: pd.DataFrame, column: str) -> pd.Series:
    return pd.Series(map(figure, table[column], table["metric"]), dtype=object).astype(float)


def _frame(lines: Sequence[tuple], columns: Sequence[str]) -> pd.DataFrame:
    types = {name: object if name in _KEYS else float for name in columns}
    return pd.DataFrame(lines, columns=list(columns)).astype(types)
