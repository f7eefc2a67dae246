"""Scoring results again for a paired test, with references that predictions.jsonl lacks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from radi.config.data import DataConfig
from radi.config.keys import keys_beside, plugin_of
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.cells import parse_concepts
from radi.data.records import Example
from radi.errors import RadiError
from radi.experiments.report.results import Result, is_number
from radi.metrics.base import Measurement, Scoring, mean_of
from radi.metrics.scores import Measured, measure
from radi.registry import METRICS
from radi.tasks.base import task_of
from radi.text.words import composed

_REMEDY = "name the data with --references"


def attach_references(results: Sequence[Result], named: str | None) -> None:
    """Give examples their references, or note why they have none. `named` replaces the data."""
    read: dict[str, list[Example]] = {}
    wanting = [
        one for one in results if one.examples and one.scores and not one.task.scores_each_example
    ]
    failures = []
    for result in wanting:
        try:
            pairs = zip(result.examples, _examples(result, named, read), strict=False)
            result.examples = [replace(own, references=found.references) for own, found in pairs]
        except RadiError as error:
            failures.append(error)
            result.notes.append(f"References left out: {error}.")
    if named and wanting and len(failures) == len(wanting):
        raise failures[0]


def _examples(result: Result, named: str | None, read: dict[str, list[Example]]) -> list[Example]:
    path, split = named or result.settings.get("data"), result.report.get("split") or "dev"
    if not isinstance(path, str):
        raise RadiError(f"metrics.json does not say where its data is; {_REMEDY}")
    recorded = {f"data.{name}": value for name, value in result.settings.items()}
    settings = {name: value for name, value in recorded.items() if name in keys_beside(name)}
    settings |= {"data.path": path, "data.task": result.report.get("task", DataConfig.task)}
    task = task_of(with_settings(Config(), settings, str(result.folder)))
    key = repr((split, settings))
    if key not in read:
        try:
            read[key] = task.read(split)
        except RadiError as error:
            if named:
                raise
            raise RadiError(f"{str(error).partition('; ')[0]}; {_REMEDY}") from error
    examples, scored = read[key], result.report.get("data")
    name = task.data_name(examples)
    if not named and name != scored:
        raise RadiError(f"the scores are for {scored}, but {path} now holds {name}; {_REMEDY}")
    if len(examples) < len(result.examples) or not all(map(_matches, result.examples, examples)):
        raise RadiError(f"{path} does not hold the examples that were scored, in order; {_REMEDY}")
    if not all(example.references for example in examples):
        raise RadiError(f"{path} has no references; {_REMEDY}")
    return examples


def _matches(scored: Example, example: Example) -> bool:
    if scored.concepts:
        return set(parse_concepts(scored.query)) == set(parse_concepts(example.query))
    return scored.text in ("", composed(example.query))


def measure_again(result: Result, metrics: Sequence[str]) -> Measured:
    """Only measurements that give the stored scores, and for the others the reason."""
    metrics = [metric for metric in metrics if metric in result.scores]
    try:
        if not result.examples:
            raise RadiError("predictions.jsonl cannot be used")
        if result.task.scores_each_example:
            return _stored_by_example(result, metrics)
        return _scored_again(result, metrics)
    except RadiError as error:
        return Measured({}, dict.fromkeys(metrics, str(error)))


def _stored_by_example(result: Result, metrics: Sequence[str]) -> Measured:
    found = {}
    for metric in metrics:
        values: list[Any] = [scores.get(metric) for scores in result.example_scores]
        if (
            values
            and all(map(is_number, values))
            and _agree(mean_of(values), result.scores[metric])
        ):
            found[metric] = mean_of(values)
    reason = "the stored score is not the mean of the questions' scores"
    return Measured(found, dict.fromkeys(metrics, reason))


def _scored_again(result: Result, metrics: Sequence[str]) -> Measured:
    if not all(example.references for example in result.examples):
        raise RadiError("the references are not at hand")
    known = [metric for metric in metrics if metric in METRICS and metric != "drift"]
    own = {n: v for n, v in result.settings.items() if plugin_of(n) and n.split(".")[1] in known}
    config = with_settings(Config(), own, str(result.folder)).eval
    scoring = Scoring(result.predictions, result.examples, result.report["protocol"], config=config)
    found, missing = measure(scoring.composed(), known)
    if not all(_agree(one, result.scores[metric]) for metric, one in found.items()):
        reason = "the predictions and references do not give the stored scores"
        result.notes.append(f"References left out: {reason}; {_REMEDY}.")
        result.examples = [replace(example, references=()) for example in result.examples]
        raise RadiError(reason)
    reasons = dict.fromkeys(metrics, "the metric's plugin is not installed")
    return Measured(found, reasons | missing | {"drift": "it is not stored for each example"})


def _agree(computed: Measurement, stored: float) -> bool:
    return math.isclose(computed.value, stored, rel_tol=1e-6, abs_tol=1e-6)
