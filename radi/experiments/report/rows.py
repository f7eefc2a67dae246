"""A system over its seeds, and the group of systems that share a table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, NamedTuple

from radi.experiments.report.names import COPY, in_order
from radi.experiments.report.results import Conditions, Result, is_number

_DECODING = ("sample.steps", "sample.candidates", "masked.gen_length", "masked.steps")


class Score(NamedTuple):
    """Means over seeds. `spread` is their standard deviation, where there are several."""

    value: float
    interval: tuple[float, float] | None
    spread: float | None


class Difference(NamedTuple):
    """A row's score less the baseline's."""

    value: float
    interval: list[float]
    p: float
    p_holm: float


@dataclass(eq=False)
class Row:
    label: str
    results: list[Result]
    """One for each seed, all under the same conditions."""
    model: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """What sets this row apart from the others."""
    differences: dict[str, Difference] = field(default_factory=dict)

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def conditions(self) -> Conditions:
        return self.first.conditions

    @property
    def retriever(self) -> str | None:
        kind = self.first.settings.get("retrieval.kind")
        return "none" if self.first.settings.get("retrieval.top_k") == 0 else kind

    @property
    def k(self) -> int | None:
        top_k = self.first.settings.get("retrieval.top_k")
        return 0 if self.retriever == "none" else top_k if isinstance(top_k, int) else None

    @property
    def copies(self) -> bool:
        return COPY in (self.model, self.first.section("system").get("name"))

    @property
    def decoding(self) -> dict[str, Any]:
        """What a diffusion model's score cannot be compared without."""
        known = {} if self.copies else self.first.settings
        return {key: known[key] for key in _DECODING if key in known}

    @property
    def passages_read(self) -> float | None:
        return self.mean("source", "passages_read")

    @property
    def reads_too_few(self) -> bool:
        """Copying needs only the top passage, whatever k is."""
        read = self.passages_read
        return not self.copies and read is not None and round(read, 2) < (self.k or 0)

    @property
    def approximate(self) -> bool:
        return any(result.section("system").get("approximate") for result in self.results)

    def mean(self, section: str, key: str) -> float | None:
        values = [result.section(section).get(key) for result in self.results]
        return fmean(v or 0 for v in values) if all(map(is_number, values)) else None

    def score(self, metric: str) -> Score | None:
        """None unless every seed has the metric."""
        if not all(metric in result.scores for result in self.results):
            return None
        values = [result.scores[metric] for result in self.results]
        bounds = [result.section("intervals").get(metric) for result in self.results]
        return Score(fmean(values), _mean_bounds(bounds), stdev(values) if values[1:] else None)


@dataclass(eq=False)
class Group:
    """The rows of one table of results."""

    title: str
    rows: list[Row]
    baseline: Row | None = None
    untested: list[str] = field(default_factory=list)
    """Why a paired test is missing, a sentence for each reason."""

    @property
    def results(self) -> list[Result]:
        return [result for row in self.rows for result in row.results]

    @property
    def is_qa(self) -> bool:
        return any(result.is_qa for result in self.results)

    @property
    def metrics(self) -> list[str]:
        return in_order(metric for result in self.results for metric in result.scores)

    def kinds(self) -> dict[tuple[Conditions, str], list[Row]]:
        """The rows that compare with each other. Data of one name may still differ in content."""
        kinds: dict[tuple[Conditions, str], list[Row]] = {}
        for row in self.rows:
            alike = (
                other.first.inputs for other in self.rows if other.conditions == row.conditions
            )
            inputs = row.first.inputs or next(filter(None, alike), "")
            kinds.setdefault((row.conditions, inputs), []).append(row)
        return kinds


def _mean_bounds(bounds: Iterable[Any]) -> tuple[float, float] | None:
    pairs = list(bounds)
    if not all(isinstance(p, list) and len(p) == 2 and all(map(is_number, p)) for p in pairs):
        return None
    return fmean(low for low, _ in pairs), fmean(high for _, high in pairs)
