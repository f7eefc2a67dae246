"""What a metric is given, and what it gives: a corpus score in a form that can be resampled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from radi.config.evaluation import PROTOCOLS, QA_PROTOCOL, EvalConfig
from radi.data.records import Example, Output
from radi.metrics.drift import SentenceEncoder
from radi.metrics.protocols import tokenise
from radi.progress import track
from radi.registry import METRICS, Component
from radi.text.words import composed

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

    def by_example(self) -> list[float]:
        return self.pool(self.statistics).tolist()

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """A score for each row of `weights`, which says how often each example counts."""
        return self.pool(weights @ self.statistics)

    def times(self, factor: float) -> Measurement:
        return Measurement(self.statistics, lambda sums: factor * self.pool(sums))


def mean_of(scores: Sequence[float]) -> Measurement:
    statistics = np.column_stack([scores, np.ones(len(scores))])
    return Measurement(statistics, lambda sums: sums[..., 0] / sums[..., 1])


@dataclass
class Scoring:
    """One system's predictions, with all that a metric may look at."""

    predictions: Sentences
    examples: Sequence[Example]
    protocol: str = "commongen"
    encoder: SentenceEncoder | None = None
    """For `drift`."""
    outputs: Sequence[Output] = ()
    """Known only where radi generated the predictions."""
    config: EvalConfig | None = None

    def composed(self) -> Scoring:
        """With its texts in NFC and without outer space, which the official scorers would count."""
        examples = [example.composed() for example in self.examples]
        return replace(self, predictions=list(map(composed, self.predictions)), examples=examples)

    @property
    def tokenised(self) -> tuple[Sentences, References]:
        """Predictions and references, as the protocol gives them to the official scorers."""
        if isinstance(self._tokenised, Exception):
            raise self._tokenised
        return self._tokenised

    @cached_property
    def _tokenised(self) -> tuple[Sentences, References] | Exception:
        references = [example.references for example in self.examples]
        try:
            return tokenise(self.protocol, self.predictions, references)
        except Exception as error:  # Kept, so that each metric need not wait for it again.
            return error


class Metric(Component):
    """Override `score` for a mean over examples, or `measure`. A RadiError makes it missing."""

    title = ""
    """Its heading in tables, if that is not its name."""
    scale = 100
    direction = 1
    """1 if higher is better, -1 if lower is, and 0 for neither."""
    protocols: tuple[str, ...] = (*PROTOCOLS, QA_PROTOCOL)
    needs_references = True
    slow = False
    """Whether a report should avoid scoring it again."""

    def __init__(self, config: EvalConfig | None = None) -> None:
        self.settings = self.settings_from(config)

    def check(self, protocol: str) -> None:
        """Raise what can be seen to stop it, before the long work."""

    def score(self, prediction: str, example: Example) -> float:
        raise NotImplementedError

    def measure(self, scoring: Scoring) -> Measurement:
        predictions = track(scoring.predictions, f"Scoring {self.title or self.name}")
        return mean_of(list(map(self.score, predictions, scoring.examples)))


def metric_class(name: str) -> type[Metric]:
    """For showing stored scores, whose plugin need not be installed."""
    return METRICS[name] if name in METRICS else Metric  # noqa: SIM401


def metric_title(name: str) -> str:
    return metric_class(name).title or name
