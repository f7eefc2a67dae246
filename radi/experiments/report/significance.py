"""Paired randomisation tests of each row against the baseline, as `radi compare` makes them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from radi.config.keys import plugin_of
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.errors import RadiError
from radi.experiments.report.names import grouped, unique
from radi.experiments.report.references import REMEDY
from radi.experiments.report.results import Result, changed_inputs, is_number
from radi.experiments.report.rows import Group, Row
from radi.metrics import bootstrap
from radi.metrics.base import Measurement, Scoring, mean_of, metric_class, metric_title
from radi.metrics.scores import Measured, measure
from radi.progress import track
from radi.registry import METRICS

LEVEL = 0.05
_NOT_REPRODUCED = "the predictions and references do not give the stored scores"


class Test(NamedTuple):
    """A row's mean over seeds less the baseline's."""

    row: Row
    metric: str
    difference: float
    difference_low: float
    difference_high: float
    p: float


def paired_tests(group: Group, also: Sequence[str]) -> list[Test]:
    """The group notes the reason for each test that is missing."""
    skipped = [one for one in group.metrics if metric_class(one).slow and one not in also]
    metrics = [one for one in group.metrics if one not in skipped]
    baseline = group.baseline
    others = [row for row in group.rows if baseline and row is not baseline]
    # Without a test, one metric still shows whether the references are those that were scored.
    wanted = metrics if others else metrics[:1]
    measured = {
        result: _measured(result, [metric for metric in wanted if metric in result.scores])
        for result in track(group.results, "Scoring")
    }
    if not (baseline and others):
        return []
    if skipped:
        group.untested.append(
            f"Not tested, as scoring again is slow: {_titles(skipped)}; "
            f"add --also-test {','.join(skipped)}."
        )
    tests, untested = [], []
    for row in track(others, "Testing"):
        pairs = {}
        for metric in (one for one in metrics if all(one in r.scores for r in row.results)):
            if reason := _obstacle(row, baseline, metric, measured):
                untested.append((reason, row.label, metric))
            else:
                pairs[metric] = [
                    [measured[result].measurements[metric] for result in one.results]
                    for one in (baseline, row)
                ]
        tests += _tests(row, pairs)
    for reason, cases in grouped(untested, lambda case: case[0]).items():
        labels, lacking = unique(case[1] for case in cases), unique(case[2] for case in cases)
        what = "" if len(lacking) == len(metrics) else f" of {_titles(lacking)}"
        who = "any row" if len(labels) == len(others) > 1 else "; ".join(labels)
        group.untested.append(f"No significance test{what} for {who}: {reason.rstrip('.')}.")
    return tests


def _obstacle(row: Row, baseline: Row, metric: str, measured: dict[Result, Measured]) -> str:
    results = [*row.results, *baseline.results]
    # What the leak filter changes is a fair question, and the table warns of it.
    if len({result.conditions._replace(filtering="") for result in results}) > 1:
        return "the baseline was scored under other conditions"
    if inputs := changed_inputs(results):
        return f"its {inputs} had other contents than the baseline's"
    for result in results:
        if metric not in measured[result].measurements:
            return measured[result].missing.get(metric, "the baseline has no such score")
    if row.first.inputs != baseline.first.inputs:
        return "the baseline was scored on other examples"
    return ""


def _tests(row: Row, pairs: dict[str, list[list[Measurement]]]) -> list[Test]:
    """`pairs` has for each metric the baseline's seeds, and the row's."""
    seeds = [seed for pair in pairs.values() for side in pair for seed in side]
    resampled = bootstrap.resample({id(seed): seed for seed in seeds})
    tests = []
    for metric, pair in pairs.items():
        theirs, ours = (np.mean([seed.value for seed in side]) for side in pair)
        their_draws, our_draws = (np.mean([resampled[id(s)] for s in side], 0) for side in pair)
        bounds = bootstrap.interval(our_draws - their_draws, len(row.first.examples))
        low, high = bounds or (math.nan, math.nan)
        tests.append(Test(row, metric, float(ours - theirs), low, high, bootstrap.p_value(*pair)))
    return tests


def _titles(metrics: Sequence[str]) -> str:
    return ", ".join(map(metric_title, metrics))


def _measured(result: Result, metrics: Sequence[str]) -> Measured:
    """Only measurements that give the stored scores."""
    if not result.examples:
        return Measured({}, dict.fromkeys(metrics, "predictions.jsonl cannot be used"))
    if result.task.scores_each_example:
        each = result.example_scores
        columns = {name: [one.get(name, math.nan) for one in each] for name in metrics}
        means = {name: mean_of(one) for name, one in columns.items() if _are_numbers(one)}
        usable = {name: one for name, one in means.items() if _agree(one, result.scores[name])}
        reason = "the stored score is not the mean of the questions' scores"
        return Measured(usable, dict.fromkeys(metrics, reason))
    if not all(example.references for example in result.examples):
        return Measured({}, dict.fromkeys(metrics, "the references are not at hand"))
    try:
        found = _scored_again(result, metrics)
    except RadiError as error:
        return Measured({}, dict.fromkeys(metrics, str(error)))
    if all(_agree(one, result.scores[name]) for name, one in found.measurements.items()):
        return found
    result.problems.append(f"References left out: {_NOT_REPRODUCED}; {REMEDY}.")
    result.examples = [replace(example, references=()) for example in result.examples]
    return Measured({}, dict.fromkeys(metrics, _NOT_REPRODUCED))


def _scored_again(result: Result, metrics: Sequence[str]) -> Measured:
    known = [metric for metric in metrics if metric in METRICS and metric != "drift"]
    own = {n: v for n, v in result.settings.items() if plugin_of(n) and n.split(".")[1] in known}
    config = with_settings(Config(), own, str(result.folder)).eval
    scoring = Scoring(result.predictions, result.examples, result.report["protocol"], config=config)
    measurements, missing = measure(scoring.composed(), known)
    reasons = dict.fromkeys(metrics, "the metric's plugin is not installed")
    return Measured(
        measurements, reasons | missing | {"drift": "it is not stored for each example"}
    )


def _are_numbers(values: Sequence[object]) -> bool:
    return bool(values) and all(map(is_number, values))


def _agree(computed: Measurement, stored: float) -> bool:
    return math.isclose(computed.value, stored, rel_tol=1e-6, abs_tol=1e-6)
