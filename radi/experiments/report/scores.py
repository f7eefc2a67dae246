"""The long table of which each view is a pivot: a line for each `row` and `metric`.

`value`, `low` and `high` are means over seeds, and `sd` is the seeds' standard deviation.
`difference` with its `_low` and `_high`, `p` and `p_holm` are against the baseline, by the paired
randomisation of `radi compare`. What is unknown is NaN. `starred` and `best` say how a table marks
the score. `label` is the row's, and `table` is the title of its group.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from radi.experiments.report.names import grouped, titles, varying
from radi.experiments.report.rescoring import measure_again
from radi.experiments.report.results import Result, changed_inputs
from radi.experiments.report.rows import Group, Row
from radi.metrics import bootstrap
from radi.metrics.base import metric_class
from radi.metrics.scores import Measured
from radi.progress import track

LEVEL = 0.05
_KEYS = ["row", "metric"]


def score_table(group: Group, also_test: Sequence[str]) -> pd.DataFrame:
    stored = [
        (row, metric, result.scores.get(metric, math.nan), *result.bounds(metric))
        for row in group.rows
        for metric in group.metrics
        for result in row.results
    ]
    seeds = _frame(stored, ["value", "low", "high"]).groupby(_KEYS, sort=False)
    # A mean over some of a row's seeds would pass for one over all.
    table = seeds.mean().where(seeds.count().eq(seeds.size(), axis=0))
    table["sd"] = seeds["value"].std().where(table["value"].notna())

    tests = _frame(
        _tests(group, also_test), ["difference", "difference_low", "difference_high", "p"]
    )
    tests["p_holm"] = tests.groupby("metric")["p"].transform(lambda p: bootstrap.holm(p.tolist()))
    table = table.reset_index().merge(tests, how="left", on=_KEYS)
    # BLEU is smoothed, so two scores of nothing can differ far behind the point.
    table["starred"] = (table["p_holm"] < LEVEL) & (_as_shown(table, "difference") != 0)

    merit = _as_shown(table, "value") * [metric_class(one).direction for one in table["metric"]]
    most, least = (merit.groupby(table["metric"]).transform(end) for end in ("max", "min"))
    table["best"] = (merit == most) & (merit > least) & all(not row.letter for row in group.rows)
    return table.assign(label=[row.label for row in table["row"]], table=group.title)


def shown(value: float, metric: str, sign: str = "") -> str:
    digits = 3 if metric == "seconds" else 2
    return f"{round(value, digits) or 0.0:{sign}.{digits}f}"  # Never -0.00.


def _as_shown(table: pd.DataFrame, column: str) -> pd.Series:
    return pd.Series(map(shown, table[column], table["metric"]), dtype=object).astype(float)


def _frame(lines: Sequence[tuple], numbers: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(lines, columns=_KEYS + numbers, dtype=object)
    return frame.astype(dict.fromkeys(numbers, float))


def _tests(group: Group, also_test: Sequence[str]) -> list[tuple]:
    """The group or the row notes the reason for each test that is missing."""
    slow = [one for one in group.metrics if metric_class(one).slow and one not in also_test]
    metrics = [one for one in group.metrics if one not in slow]
    baseline = group.baseline if len(group.rows) > 1 else None
    # Without a test, one metric still shows whether the references are those that were scored.
    wanted = metrics if baseline else metrics[:1]
    measured = {result: measure_again(result, wanted) for result in track(group.results, "Scoring")}
    if not baseline:
        return []
    if slow:
        remedy = f"add --also-test {','.join(slow)}"
        group.notes.append(f"Not tested, as scoring again is slow: {titles(slow)}; {remedy}.")
    tests = []
    for row in track([row for row in group.rows if row is not baseline], "Testing"):
        own = [one for one in metrics if all(one in result.scores for result in row.results)]
        obstacles = {metric: _obstacle(row, baseline, metric, measured) for metric in own}
        for reason, alike in grouped(own, obstacles.__getitem__).items():
            if reason:
                row.first.notes.append(f"No significance test of {titles(alike)}: {reason}.")
            else:
                tests += _paired_tests(row, baseline, alike, measured)
    return tests


def _obstacle(row: Row, baseline: Row, metric: str, measured: dict[Result, Measured]) -> str:
    results = [*row.results, *baseline.results]
    # What the leak filter changes is a fair question, and the table warns of it.
    if set(varying([result.conditions for result in results])) - {"filtering"}:
        return "the baseline was scored under other conditions"
    inputs = changed_inputs(results)
    if inputs:
        return f"its {inputs} had other contents than the baseline's"
    for result in results:
        if metric not in measured[result].measurements:
            return measured[result].missing.get(metric, "the baseline has no such score")
    if row.first.queries != baseline.first.queries:
        return "the baseline was scored on other examples"
    return ""


def _paired_tests(
    row: Row, baseline: Row, metrics: Sequence[str], measured: dict[Result, Measured]
) -> list[tuple]:
    """For each metric, the row's mean over seeds less the baseline's, its interval, and p."""
    results = [*baseline.results, *row.results]
    seeds = {(one, name): measured[one].measurements[name] for one in results for name in metrics}
    draws, tests = bootstrap.resample(seeds), []
    for metric in metrics:
        sides = [[(result, metric) for result in one.results] for one in (baseline, row)]
        pair = [[seeds[key] for key in side] for side in sides]
        theirs, ours = (np.mean([seed.value for seed in side]) for side in pair)
        their_draws, our_draws = (np.mean([draws[key] for key in side], 0) for side in sides)
        bounds = bootstrap.interval(our_draws - their_draws, len(row.first.examples))
        low, high = bounds or (math.nan, math.nan)
        tests.append((row, metric, float(ours - theirs), low, high, bootstrap.p_value(*pair)))
    return tests
