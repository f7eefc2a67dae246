"""The long table of which each view is a pivot: a line for each `row` and `metric`.

`value`, `low` and `high` are means over seeds, and `sd` is the seeds' standard deviation.
`difference` with its `_low` and `_high`, `p` and `p_holm` are against the baseline, by the paired
randomisation of `radi compare`. What is unknown is NaN. `starred` and `best` say how a table marks
the score, and `table` is the title of the row's group.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from radi.experiments.report.names import grouped, titles, unique
from radi.experiments.report.rescoring import measure_again
from radi.experiments.report.results import Result, changed_inputs
from radi.experiments.report.rows import Group, Row
from radi.metrics import bootstrap
from radi.metrics.base import metric_class
from radi.metrics.scores import Measured
from radi.progress import track

LEVEL = 0.05
_KEYS = ["row", "metric"]
_STORED = ["value", "low", "high"]
_TESTED = ["difference", "difference_low", "difference_high", "p"]


def score_table(group: Group, also_test: Sequence[str]) -> pd.DataFrame:
    lines = [
        (row, metric, result.scores.get(metric, math.nan), *result.bounds(metric))
        for row in group.rows
        for metric in group.metrics
        for result in row.results
    ]
    seeds = _frame(lines, _STORED).groupby(_KEYS, sort=False)
    # A mean over some of a row's seeds would pass for one over all.
    table = seeds.mean().where(seeds.count().eq(seeds.size(), axis=0))
    table["sd"] = seeds["value"].std().where(table["value"].notna())

    tested = _frame(_paired_tests(group, also_test), _TESTED)
    tested["p_holm"] = tested.groupby("metric")["p"].transform(lambda p: bootstrap.holm(p.tolist()))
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


def _frame(lines: Sequence[tuple], numbers: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(lines, columns=_KEYS + numbers, dtype=object)
    return frame.astype(dict.fromkeys(numbers, float))


def _paired_tests(group: Group, also: Sequence[str]) -> list[tuple]:
    """The group notes the reason for each test that is missing."""
    skipped = [one for one in group.metrics if metric_class(one).slow and one not in also]
    metrics = [one for one in group.metrics if one not in skipped]
    baseline = group.baseline
    others = [row for row in group.rows if baseline and row is not baseline]
    # Without a test, one metric still shows whether the references are those that were scored.
    wanted = metrics if others else metrics[:1]
    measured = {
        result: measure_again(result, [metric for metric in wanted if metric in result.scores])
        for result in track(group.results, "Scoring")
    }
    if not (baseline and others):
        return []
    if skipped:
        group.untested.append(
            f"Not tested, as scoring again is slow: {titles(skipped)}; "
            f"add --also-test {','.join(skipped)}."
        )
    tests, untested = [], []
    for row in track(others, "Testing"):
        testable = []
        for metric in (one for one in metrics if all(one in r.scores for r in row.results)):
            reason = _obstacle(row, baseline, metric, measured)
            if reason:
                untested.append((reason, row.label, metric))
            else:
                testable.append(metric)
        tests += _tests(row, baseline, testable, measured)
    for reason, cases in grouped(untested, lambda case: case[0]).items():
        labels, lacking = unique(case[1] for case in cases), unique(case[2] for case in cases)
        what = "" if len(lacking) == len(metrics) else f" of {titles(lacking)}"
        who = "any row" if len(labels) == len(others) > 1 else "; ".join(labels)
        group.untested.append(f"No significance test{what} for {who}: {reason.rstrip('.')}.")
    return tests


def _obstacle(row: Row, baseline: Row, metric: str, measured: dict[Result, Measured]) -> str:
    results = [*row.results, *baseline.results]
    # What the leak filter changes is a fair question, and the table warns of it.
    if len({result.conditions._replace(filtering="") for result in results}) > 1:
        return "the baseline was scored under other conditions"
    inputs = changed_inputs(results)
    if inputs:
        return f"its {inputs} had other contents than the baseline's"
    for result in results:
        if metric not in measured[result].measurements:
            return measured[result].missing.get(metric, "the baseline has no such score")
    if row.first.inputs != baseline.first.inputs:
        return "the baseline was scored on other examples"
    return ""


def _tests(
    row: Row, baseline: Row, metrics: Sequence[str], measured: dict[Result, Measured]
) -> list[tuple]:
    """A line of `_TESTED` for each metric: the row's mean over seeds less the baseline's."""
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
