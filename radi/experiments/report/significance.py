"""Paired bootstrap tests of each row against the baseline, as `radi compare` makes them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from radi.console import track
from radi.experiments.report.names import metric_name
from radi.experiments.report.resampling import Resampled, resample_result
from radi.experiments.report.results import Result
from radi.experiments.report.rows import Difference, Group, Row
from radi.metrics import bootstrap

LEVEL = 0.05
_SLOW = ("meteor", "spice")


def add_differences(group: Group, also: Sequence[str] = ()) -> None:
    """Fill in the rows' differences, and the reasons for each that is missing."""
    skipped = [metric for metric in group.metrics if metric in _SLOW and metric not in also]
    metrics = [metric for metric in group.metrics if metric not in skipped]
    baseline = group.baseline
    others = [row for row in group.rows if baseline and row is not baseline]
    # Without a test, one metric still shows whether the references are those that were scored.
    wanted = metrics if others else metrics[:1]
    resampled = {
        result: resample_result(result, [metric for metric in wanted if metric in result.scores])
        for result in track(group.results, "Resampling")
    }
    if not (baseline and others):
        return
    if skipped:
        group.untested.append(
            f"Not tested, as scoring again is slow: {_names(skipped)}; "
            f"add --also-test {','.join(skipped)}."
        )
    reasons: dict[str, dict[str, list[str]]] = {}
    for metric in metrics:
        spreads = {}
        for row in others:
            if row.score(metric):
                spread = _paired(row, baseline, metric, resampled)
                if isinstance(spread, str):
                    reasons.setdefault(spread, {}).setdefault(row.label, []).append(metric)
                else:
                    spreads[row] = spread
        p_values = [bootstrap.p_value(spread) for spread in spreads.values()]
        for row, p, corrected in zip(spreads, p_values, holm(p_values), strict=True):
            ours, theirs = row.score(metric), baseline.score(metric)
            assert ours and theirs
            interval = bootstrap.interval(spreads[row])
            row.differences[metric] = Difference(ours.value - theirs.value, interval, p, corrected)
    for reason, rows in reasons.items():
        lacking = [metric for metric in metrics if any(metric in one for one in rows.values())]
        what = "" if lacking == metrics else f" of {_names(lacking)}"
        who = "any row" if len(rows) == len(others) > 1 else "; ".join(rows)
        group.untested.append(f"No significance test{what} for {who}: {reason.rstrip('.')}.")


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding among them."""
    corrected, highest = [0.0] * len(p_values), 0.0
    for rank, at in enumerate(np.argsort(p_values)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[at]))
        corrected[at] = highest
    return corrected


def _paired(
    row: Row, baseline: Row, metric: str, resampled: dict[Result, Resampled]
) -> np.ndarray | str:
    """The difference of the means over seeds on each resample, or why there is none."""
    # What the leak filter changes is a fair question, and the table warns of it.
    if row.conditions._replace(filtering="") != baseline.conditions._replace(filtering=""):
        return "the baseline was scored under other conditions"
    if not baseline.score(metric):
        return "the baseline has no such score"
    means = []
    for one in (row, baseline):
        seeds = [resampled[result][metric] for result in one.results]
        if reason := next((seed for seed in seeds if isinstance(seed, str)), None):
            return reason
        means.append(np.mean(np.array(seeds), axis=0))
    if row.first.inputs != baseline.first.inputs:
        return "the baseline was scored on other examples"
    return means[0] - means[1]


def _names(metrics: Sequence[str]) -> str:
    return ", ".join(map(metric_name, metrics))
