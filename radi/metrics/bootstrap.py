"""Bootstrap intervals, paired randomisation tests, and correlations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TypeVar

import numpy as np

from radi.metrics.base import Measurement
from radi.progress import track

Key = TypeVar("Key")

SETTINGS = {"confidence": 0.95, "resamples": 10_000, "seed": 0}
FEWEST_EXAMPLES = 6
"""Of fewer, even the whole range holds the median less than 95% of the time."""
_RESAMPLES_AT_ONCE, _ROUNDING = 100, 1e-9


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


def interval(resampled: np.ndarray, count: int) -> list[float] | None:
    """None for too few examples, or where the resamples do not differ."""
    tail = (1 - SETTINGS["confidence"]) / 2
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return [low, high] if count >= FEWEST_EXAMPLES and high - low > _ROUNDING else None


def intervals(resampled: Mapping[Key, np.ndarray], count: int) -> dict[Key, list[float]]:
    found = {key: interval(one, count) for key, one in resampled.items()}
    return {key: bounds for key, bounds in found.items() if bounds}


def p_value(first: Sequence[Measurement], second: Sequence[Measurement]) -> float:
    """Two-sided paired randomisation (Riezler and Maxwell, 2005), which holds at any size.

    The share of the ways to swap the systems' outputs, example by example, that set their scores
    as far apart as they are. Each system's score is the mean over its seeds' measurements.
    """
    pairs = list(product(first, second))

    def gaps(swaps: np.ndarray) -> np.ndarray:
        each = []
        for one, other in pairs:
            moved = swaps @ (other.statistics - one.statistics)
            ours, theirs = one.statistics.sum(axis=0), other.statistics.sum(axis=0)
            each.append(one.pool(ours + moved) - other.pool(theirs - moved))
        return np.abs(np.mean(each, axis=0))

    count, trials = len(first[0].statistics), int(SETTINGS["resamples"])
    observed = gaps(np.zeros((1, count)))[0] - _ROUNDING
    if 2**count <= trials:
        return float(np.mean(gaps(np.array([*product((0.0, 1.0), repeat=count)])) >= observed))
    generator, shape = np.random.default_rng(int(SETTINGS["seed"])), (_RESAMPLES_AT_ONCE, count)
    batches = (generator.integers(2, size=shape, dtype=bool) for _ in range(trials // shape[0]))
    return (1 + sum(int(np.sum(gaps(swaps) >= observed)) for swaps in batches)) / (1 + trials)


def pearson(first: Sequence[float], second: Sequence[float]) -> float | None:
    """None where a column is constant, up to rounding."""
    if len(first) < 2 or any(np.ptp(column) < _ROUNDING for column in (first, second)):
        return None
    return float(np.corrcoef(first, second)[0, 1])


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the chance of any false finding among them."""
    corrected, highest = [0.0] * len(p_values), 0.0
    for rank, at in enumerate(np.argsort(p_values)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[at]))
        corrected[at] = highest
    return corrected
