"""A result's scores on the bootstrap's resamples, which depend on the count of examples alone.

So any two results on the same examples pair up, and each is resampled once and then cached.
"""

from __future__ import annotations

import math
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

import radi
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.experiments.report.references import REMEDY
from radi.experiments.report.results import Result, is_number
from radi.metrics import bootstrap
from radi.metrics.base import mean_of
from radi.runs.atomic import atomic_file
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

Resampled = dict[str, np.ndarray | str]
"""For each metric its resampled scores, or why there are none."""

_FORMAT_VERSION = 1
_NOT_REPRODUCED = "the predictions and references do not give the stored scores"


def resample_result(result: Result, metrics: Sequence[str]) -> Resampled:
    if not result.records:
        return dict.fromkeys(metrics, "predictions.jsonl cannot be used")
    if result.is_qa:
        return _from_question_scores(result, metrics)
    if not all(record.references for record in result.records):
        return dict.fromkeys(metrics, "the references are not at hand")
    file = _cache_file(result)
    found: Resampled = {"drift": "it is not stored for each example", **_load(file)}
    if wanted := [metric for metric in metrics if metric not in found]:
        found |= _by_scoring(result, wanted)
        _save(file, found)
    if any(isinstance(reason, str) and reason == _NOT_REPRODUCED for reason in found.values()):
        result.problems.append(f"References left out: {_NOT_REPRODUCED}; {REMEDY}.")
        result.records = [record._replace(references=()) for record in result.records]
        return dict.fromkeys(metrics, _NOT_REPRODUCED)
    return {metric: found[metric] for metric in metrics}


def _from_question_scores(result: Result, metrics: Sequence[str]) -> Resampled:
    usable = {}
    for metric in metrics:
        values = [record.scores.get(metric, math.nan) for record in result.records]
        if all(map(is_number, values)) and _agree(mean_of(values).value, result.scores[metric]):
            usable[metric] = mean_of(values)
    reason = "the stored score is not the mean of the questions' scores"
    return {**dict.fromkeys(metrics, reason), **bootstrap.resample(usable)}


def _by_scoring(result: Result, metrics: Sequence[str]) -> Resampled:
    from radi.metrics.engine import measure

    records = result.records
    examples = [
        Example(
            one.concepts, one.references, one.source, tuple(Passage("", p) for p in one.passages)
        )
        for one in records
    ]
    try:
        measured, missing = measure(
            [one.prediction for one in records], examples, metrics, result.report["protocol"]
        )
    except RadiError as error:
        return dict.fromkeys(metrics, str(error))
    if not all(_agree(one.value, result.scores[metric]) for metric, one in measured.items()):
        return dict.fromkeys(metrics, _NOT_REPRODUCED)
    return {**missing, **bootstrap.resample(measured)}


def _agree(computed: float, stored: float) -> bool:
    return math.isclose(computed, stored, rel_tol=1e-6, abs_tol=1e-6)


def _cache_file(result: Result) -> Path:
    versions = (radi.__version__, np.__version__, bootstrap.SETTINGS)
    name = fingerprint(result.records, result.report["protocol"], result.scores, versions)
    return cache_folder("resamples", f"{name}.v{_FORMAT_VERSION}.npz")


def _load(file: Path) -> dict[str, np.ndarray]:
    """An absent or damaged file is an empty cache."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), file.open("rb") as stream:
        return dict(np.load(stream, allow_pickle=False))
    return {}


def _save(file: Path, found: Resampled) -> None:
    """A cache that cannot be written costs time, not the test."""
    if arrays := {metric: one for metric, one in found.items() if not isinstance(one, str)}:
        with suppress(RadiError, OSError), atomic_file(file) as stream:
            np.savez(stream, **arrays)  # type: ignore[arg-type]
