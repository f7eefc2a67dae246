"""A corpus score in a form that can be resampled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Sentences = Sequence[str]
References = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Measurement:
    """Statistics that add up over examples, and the formula from their sums to a score.

    `statistics` is (examples, k); `pool` maps (..., k) to (...).
    """

    statistics: np.ndarray
    pool: Callable[[np.ndarray], np.ndarray]

    @property
    def value(self) -> float:
        return float(self.pool(self.statistics.sum(axis=0)))

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """A score for each row of `weights`, which says how often each example counts."""
        return self.pool(weights @ self.statistics)

    def times(self, factor: float) -> Measurement:
        return Measurement(self.statistics, lambda sums: factor * self.pool(sums))


def mean_of(scores: Sequence[float]) -> Measurement:
    statistics = np.column_stack([scores, np.ones(len(scores))])
    return Measurement(statistics, lambda sums: sums[..., 0] / sums[..., 1])
