"""Intervals and paired tests, from resampling examples with replacement, and correlations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from radi.metrics.base import Measurement
from radi.progress import track

Key = TypeVar("Key")

SETTINGS = {"confidence": 0.95, "resamples": 10_000, "seed": 0}
_RESAMPLES_AT_ONCE = 100


def resample(measurements: Mapping[Key, Measurement]) -> dict[Key, np.ndarray]:
    """Each measurement's scores on the same resampled corpora, so that they can be paired."""
    if not measurements:
        return {}
    count = len(next(iter(measurements.values())).statistics)
    generator = np.random.default_rng(int(SETTINGS["seed"]))
    scores: dict[Key, list[np.ndarray]] = {key: [] for key in measurements}
    for _ in track(range(int(SETTINGS["resamples"]) // _RESAMPLES_AT_ONCE), "Resampling"):
        draws = generator.integers(count, size=(_RESAMPLES_AT_ONCE, count))
        weights = np.array([np.bincount(draw, minlength=count) for draw in draws], dtype=float)
        for key, measurement in measurements.items():
            scores[key].append(measurement.weighted(weights))
    return {key: np.concatenate(parts) for key, parts in scores.items()}


def interval(resampled: np.ndarray) -> list[float]:
    tail = (1 - SETTINGS["confidence"]) / 2
    return np.quantile(resampled, [tail, 1 - tail]).tolist()


def p_value(differences: np.ndarray) -> float:
    """Twice the share of resampled differences on the rarer side of zero, ties included."""
    rarer = min(np.sum(differences <= 0), np.sum(differences >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (len(differences) + 1))


def pearson(first: Sequence[float], second: Sequence[float]) -> float | None:
    """None where a column is constant, up to rounding."""
    if len(first) < 2 or any(np.ptp(column) < 1e-9 for column in (first, second)):
        return None
    return float(np.corrcoef(first, second)[0, 1])


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding among them."""
    corrected, highest = [0.0] * len(p_values), 0.0
    for rank, at in enumerate(np.argsort(p_values)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[at]))
        corrected[at] = highest
    return corrected
