"""The scores of a system's answers: for each question, and as a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

import radi
from radi.config.evaluation import QA_METRICS, QA_PROTOCOL
from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics import bootstrap
from radi.metrics.answers import NO_PASSAGES, answer_scores, copy_rate, redundancy
from radi.metrics.base import Measurement, mean_of
from radi.metrics.drift import SentenceEncoder, describe_drift, drift_notes, drifts

FORMAT_VERSION = 1

_UNSCALED = ("answer_length", "seconds", "tokens_per_second")
_REASONS = {
    "copy_rate": NO_PASSAGES,
    "seconds": "the answers were not timed",
    "tokens_per_second": "the system does not count its tokens",
}
_NO_REFERENCES = "the questions have no answers; score a split that has them"


class Scored(NamedTuple):
    """For each metric, a value for every question, or else the reason why there is none."""

    columns: dict[str, list[float]]
    missing: dict[str, str]

    def of_question(self, at: int) -> dict[str, float]:
        return {metric: column[at] for metric, column in self.columns.items()}

    @property
    def measurements(self) -> dict[str, Measurement]:
        return {metric: mean_of(column) for metric, column in self.columns.items()}


def score_answers(
    predictions: Sequence[str],
    questions: Sequence[Example],
    encoder: SentenceEncoder | None,
    speeds: Sequence[Mapping[str, float]] = (),
    metrics: Sequence[str] = QA_METRICS,
) -> Scored:
    """`speeds` holds what is known of each answer's `seconds` and `tokens_per_second`."""
    retrieved = any(question.passages for question in questions)
    rows = [
        {
            **answer_scores(answer, question.references),
            **({"copy_rate": 100 * copy_rate(answer, question.passages)} if retrieved else {}),
            "redundancy": 100 * redundancy(answer),
            "answer_length": float(len(answer.split())),
            **(speeds[at] if speeds else {}),
        }
        for at, (answer, question) in enumerate(zip(predictions, questions, strict=True))
    ]
    scored = Scored({}, {})
    for metric in metrics:
        if metric == "drift":
            try:
                scored.columns[metric] = [100 * one for one in drifts(predictions, encoder)]
            except RadiError as error:
                scored.missing[metric] = str(error)
        elif all(metric in row for row in rows):
            scored.columns[metric] = [row[metric] for row in rows]
        else:
            scored.missing[metric] = _REASONS.get(metric, _NO_REFERENCES)
    return scored


def answer_report(
    scored: Scored,
    predictions: Sequence[str],
    encoder: SentenceEncoder | None,
    *,
    data: str,
    split: str,
) -> dict[str, Any]:
    measurements = scored.measurements
    resampled = bootstrap.resample(measurements)
    report = {
        **answer_provenance(list(measurements), data=data, split=split, count=len(predictions)),
        "scores": {metric: measurement.value for metric, measurement in measurements.items()},
        "intervals": {metric: bootstrap.interval(values) for metric, values in resampled.items()},
        "bootstrap": dict(bootstrap.SETTINGS),
        "missing": scored.missing,
        "correlations": {
            metric: pearson(scored.columns.get("drift", ()), column)
            for metric, column in scored.columns.items()
            if metric != "drift"
        },
        "notes": [],
    }
    if "drift" in scored.columns or "drift" in scored.missing:
        section = describe_drift(predictions, encoder)
        report |= {"drift": section, "notes": drift_notes(section)}
    return report


def answer_provenance(
    metrics: Sequence[str], *, data: str, split: str, count: int
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "task": "qa",
        "protocol": QA_PROTOCOL,
        "data": data,
        "split": split,
        "count": count,
        "scale": {metric: 1 if metric in _UNSCALED else 100 for metric in metrics},
        "versions": {"radi": radi.__version__, "numpy": version("numpy")},
    }


def pearson(first: Sequence[float], second: Sequence[float]) -> float | None:
    """None where a column is constant, up to rounding."""
    if len(first) < 2 or any(np.ptp(column) < 1e-9 for column in (first, second)):
        return None
    return float(np.corrcoef(first, second)[0, 1])
