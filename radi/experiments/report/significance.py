"""Paired randomisation tests of each row against the baseline, as `radi compare` makes them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from radi.config.data import DataConfig
from radi.config.keys import keys_beside, plugin_of
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.cells import parse_concepts
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.experiments.report.results import (
    Difference,
    Group,
    Record,
    Result,
    Row,
    changed_inputs,
    is_number,
)
from radi.metrics import bootstrap
from radi.metrics.base import Measurement, Scoring, mean_of, metric_class, metric_title
from radi.metrics.bootstrap import holm
from radi.metrics.scores import measure
from radi.progress import track
from radi.registry import METRICS
from radi.tasks.base import task_of
from radi.text.words import composed

LEVEL = 0.05
Measured = dict[str, Measurement | str]
"""For each metric its measurement, or why there is none."""

_NOT_REPRODUCED = "the predictions and references do not give the stored scores"
REMEDY = "name the data with --references"


def add_differences(group: Group, also: Sequence[str] = ()) -> None:
    """Fill in the rows' differences, and the reasons for each that is missing."""
    skipped = [
        metric for metric in group.metrics if metric_class(metric).slow and metric not in also
    ]
    metrics = [metric for metric in group.metrics if metric not in skipped]
    baseline = group.baseline
    others = [row for row in group.rows if baseline and row is not baseline]
    # Without a test, one metric still shows whether the references are those that were scored.
    wanted = metrics if others else metrics[:1]
    measured = {
        result: _measure(result, [metric for metric in wanted if metric in result.scores])
        for result in track(group.results, "Scoring")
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
        pairs = {}
        for row in others:
            if row.score(metric):
                pair = _paired(row, baseline, metric, measured)
                if isinstance(pair, str):
                    reasons.setdefault(pair, {}).setdefault(row.label, []).append(metric)
                else:
                    pairs[row] = pair
        p_values = [bootstrap.p_value(*pair) for pair in pairs.values()]
        for row, p, corrected in zip(pairs, p_values, holm(p_values), strict=True):
            ours, theirs = row.score(metric), baseline.score(metric)
            assert ours and theirs
            interval = _interval(*pairs[row])
            row.differences[metric] = Difference(ours.value - theirs.value, interval, p, corrected)
    for reason, rows in reasons.items():
        lacking = [metric for metric in metrics if any(metric in one for one in rows.values())]
        what = "" if lacking == metrics else f" of {_names(lacking)}"
        who = "any row" if len(rows) == len(others) > 1 else "; ".join(rows)
        group.untested.append(f"No significance test{what} for {who}: {reason.rstrip('.')}.")


def _paired(
    row: Row, baseline: Row, metric: str, measured: dict[Result, Measured]
) -> list[list[Measurement]] | str:
    """The seeds' measurements of the baseline and of the row, or why they do not pair."""
    # What the leak filter changes is a fair question, and the table warns of it.
    if row.conditions._replace(filtering="") != baseline.conditions._replace(filtering=""):
        return "the baseline was scored under other conditions"
    if inputs := changed_inputs([*row.results, *baseline.results]):
        return f"its {inputs} had other contents than the baseline's"
    if not baseline.score(metric):
        return "the baseline has no such score"
    pair = []
    for one in (baseline, row):
        seeds = [measured[result][metric] for result in one.results]
        if reason := next((seed for seed in seeds if isinstance(seed, str)), None):
            return reason
        pair.append([seed for seed in seeds if not isinstance(seed, str)])
    if row.first.inputs != baseline.first.inputs:
        return "the baseline was scored on other examples"
    return pair


def _interval(theirs: list[Measurement], ours: list[Measurement]) -> list[float] | None:
    scores = np.array(list(bootstrap.resample(dict(enumerate([*theirs, *ours]))).values()))
    spread = scores[len(theirs) :].mean(axis=0) - scores[: len(theirs)].mean(axis=0)
    return bootstrap.interval(spread, len(ours[0].statistics))


def _names(metrics: Sequence[str]) -> str:
    return ", ".join(map(metric_title, metrics))


def _measure(result: Result, metrics: Sequence[str]) -> Measured:
    if not result.records:
        return dict.fromkeys(metrics, "predictions.jsonl cannot be used")
    if result.task.scores_each_example:
        return _from_example_scores(result, metrics)
    if not all(record.references for record in result.records):
        return dict.fromkeys(metrics, "the references are not at hand")
    found: Measured = {"drift": "it is not stored for each example"}
    if wanted := [metric for metric in metrics if metric not in found]:
        found |= _by_scoring(result, wanted)
    if any(isinstance(reason, str) and reason == _NOT_REPRODUCED for reason in found.values()):
        result.problems.append(f"References left out: {_NOT_REPRODUCED}; {REMEDY}.")
        result.records = [record._replace(references=()) for record in result.records]
        return dict.fromkeys(metrics, _NOT_REPRODUCED)
    return {metric: found[metric] for metric in metrics}


def _from_example_scores(result: Result, metrics: Sequence[str]) -> Measured:
    usable = {}
    for metric in metrics:
        values = [record.scores.get(metric, math.nan) for record in result.records]
        if all(map(is_number, values)) and _agree(mean_of(values).value, result.scores[metric]):
            usable[metric] = mean_of(values)
    reason = "the stored score is not the mean of the questions' scores"
    return {**dict.fromkeys(metrics, reason), **usable}


def _by_scoring(result: Result, metrics: Sequence[str]) -> Measured:
    if len(known := [metric for metric in metrics if metric in METRICS]) < len(metrics):
        absent = dict.fromkeys(metrics, "the metric's plugin is not installed")
        return {**absent, **_by_scoring(result, known)}
    examples = [
        Example(r.concepts, r.references, r.source, tuple(Passage("", p) for p in r.passages))
        for r in result.records
    ]
    own = {n: v for n, v in result.settings.items() if plugin_of(n) and n.split(".")[1] in known}
    try:
        config = with_settings(Config(), own, str(result.folder)).eval
        predictions = [record.prediction for record in result.records]
        scoring = Scoring(predictions, examples, result.report["protocol"], config=config)
        measured, missing = measure(scoring.composed(), metrics)
    except RadiError as error:
        return dict.fromkeys(metrics, str(error))
    if not all(_agree(one.value, result.scores[metric]) for metric, one in measured.items()):
        return dict.fromkeys(metrics, _NOT_REPRODUCED)
    return {**missing, **measured}


def _agree(computed: float, stored: float) -> bool:
    return math.isclose(computed, stored, rel_tol=1e-6, abs_tol=1e-6)


def attach_references(results: Sequence[Result], named: str | None = None) -> None:
    """Give records their references, or note why they have none. `named` replaces the data."""
    read: dict[str, list[Example]] = {}
    wanting = [
        one for one in results if one.records and one.scores and not one.task.scores_each_example
    ]
    failures = []
    for result in wanting:
        try:
            examples = _examples(result, named, read)
        except RadiError as error:
            failures.append(error)
            result.problems.append(f"References left out: {error}.")
            continue
        result.records = [
            record._replace(references=example.references)
            for record, example in zip(result.records, examples, strict=False)
        ]
    if named and wanting and len(failures) == len(wanting):
        raise failures[0]


def _examples(result: Result, named: str | None, read: dict[str, list[Example]]) -> list[Example]:
    path, split = named or result.settings.get("data"), result.report.get("split") or "dev"
    if not isinstance(path, str):
        raise RadiError(f"metrics.json does not say where its data is; {REMEDY}")
    recorded = {f"data.{name}": value for name, value in result.settings.items()}
    settings = {name: value for name, value in recorded.items() if name in keys_beside(name)}
    settings |= {"data.path": path, "data.task": result.report.get("task", DataConfig.task)}
    task = task_of(with_settings(Config(), settings, str(result.folder)))
    if (key := repr((split, settings))) not in read:
        try:
            read[key] = task.read(split)
        except RadiError as error:
            if named:
                raise
            raise RadiError(f"{str(error).partition('; ')[0]}; {REMEDY}") from error
    examples, scored = read[key], result.report.get("data")
    if not named and (name := task.data_name(examples)) != scored:
        raise RadiError(f"the scores are for {scored}, but {path} now holds {name}; {REMEDY}")
    if len(examples) < len(result.records) or not all(map(_matches, result.records, examples)):
        raise RadiError(f"{path} does not hold the examples that were scored, in order; {REMEDY}")
    if not all(example.references for example in examples):
        raise RadiError(f"{path} has no references; {REMEDY}")
    return examples


def _matches(record: Record, example: Example) -> bool:
    if record.concepts:
        return set(parse_concepts(record.source)) == set(parse_concepts(example.query))
    return not record.source or composed(record.source) == composed(example.query)
