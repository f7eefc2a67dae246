"""An evaluation's results, a system's row over its seeds, and the rows that share a table."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple, TypeGuard

from radi.config.data import DataConfig
from radi.config.keys import flatten
from radi.data.files import parse_json, read_json_lines
from radi.errors import RadiError
from radi.evaluation.contents import changed
from radi.experiments.report.names import counted, in_order, unique
from radi.models.baselines import COPY
from radi.reading import read_text
from radi.registry import TASKS
from radi.runs.fingerprint import fingerprint
from radi.tasks.base import Task

METRICS_FILE = "metrics.json"
_FORMAT_VERSION = 1
_REQUIRED = {"protocol": str, "count": int, "scores": dict}
_SECTIONS = (
    *("intervals", "missing", "settings", "source", "leakage", "system", "drift", "versions"),
    *("cost", "diversity", "fingerprints"),
)
_DECODING = ("sample.steps", "sample.candidates", "masked.gen_length", "masked.steps")
_SEQ2SEQ_DECODING = ("sample.beams", "sample.candidates", "sample.temperature")
_NAMED_BY = {
    "data": ("data", "source_column", "target_column", "eval.split"),
    "corpus": ("data", "retrieval.corpus", "retrieval.index", "retrieval.chunk_characters"),
    "retriever": (
        "retrieval.kind",
        "retrieval.encoder",
        "retrieval.query_encoder",
        "retrieval.reranker",
    ),
}
COST_AND_VARIETY = {
    "seconds_per_example": "cost",
    "passes_per_example": "cost",
    "distinct4": "diversity",
    "self_bleu4": "diversity",
}
"""Each figure's section in metrics.json."""


class Record(NamedTuple):
    """A line of predictions.jsonl."""

    source: str
    concepts: tuple[str, ...]
    prediction: str
    passages: tuple[str, ...]
    references: tuple[str, ...]
    scores: dict[str, Any]


class Conditions(NamedTuple):
    """What two results must share for their scores to compare."""

    data: str
    split: str
    examples: str
    protocol: str
    filtering: str
    drift_encoder: str

    def describe(self) -> str:
        return ", ".join(filter(None, self))


@dataclass(eq=False)
class Result:
    folder: Path
    report: dict[str, Any]
    records: list[Record] = field(default_factory=list)
    traces: dict[int, list[str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """What could not be read or checked, for the report's notes."""

    def section(self, name: str) -> dict[str, Any]:
        return self.report.get(name) or {}

    @property
    def task(self) -> type[Task]:
        name = self.report.get("task", DataConfig.task)
        return TASKS[name] if isinstance(name, str) and name in TASKS else Task

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: value for name, value in self.report["scores"].items() if is_number(value)}

    @cached_property
    def settings(self) -> dict[str, Any]:
        return flatten(self.section("settings"))

    @cached_property
    def inputs(self) -> str:
        """A digest of the examples in their order; empty without predictions."""
        return fingerprint([record.source for record in self.records]) if self.records else ""

    @property
    def scorers(self) -> list[str]:
        return [f"{name} {version}" for name, version in self.section("versions").items()]

    @property
    def filtering(self) -> str:
        """Whether the leak filter was `on`, `off` or `impossible`; empty where none is recorded."""
        if self.report.get("unfiltered"):
            return "off"
        if leakage := self.section("leakage"):
            return "on" if leakage.get("filtered") else "impossible"
        return ""

    @property
    def conditions(self) -> Conditions:
        report, encoder = self.report, self.section("drift").get("encoder")
        filtering = {"on": "leak filter on", "off": "UNFILTERED", "impossible": "no leak filter"}
        return Conditions(
            str(report.get("data") or ""),
            f"split {report['split']}" if report.get("split") else "",
            counted(report["count"], self.task.unit),
            f"protocol {report['protocol']}",
            filtering.get(self.filtering, ""),
            f"drift by {encoder}" if encoder else "",
        )

    def other_contents(self, other: Result) -> list[str]:
        """The inputs that the two name alike, but which changed between them."""
        differing = changed(self.section("fingerprints"), other.section("fingerprints"))
        return [
            name
            for name, keys in _NAMED_BY.items()
            if name in differing
            and all(self.settings.get(k) == other.settings.get(k) for k in keys)
        ]

    def of_copying(self) -> Result:
        """The result of copying the top passage, which an evaluation scores beside its own."""
        leakage = self.section("leakage")
        kept = {key: leakage[key] for key in ("filtered", "removed_hits") if key in leakage}
        own = {"source": {}, "system": {}, "cost": {}, "diversity": {}, "leakage": kept}
        records = [
            record._replace(prediction="".join(record.passages[:1]), passages=record.passages[:1])
            for record in self.records
        ]
        report = self.report | own | self.section("copy_baseline")
        return replace(self, report=report, records=records, traces={}, problems=[])


def changed_inputs(results: Sequence[Result]) -> str:
    """Empty if the same paths meant the same contents for all."""
    pairs = combinations(results, 2)
    return " and ".join(unique(name for a, b in pairs for name in a.other_contents(b)))


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def read_result(folder: Path) -> Result:
    """Scores must be readable. Without the other files the report only says less."""
    result = Result(folder, _read_metrics(folder / METRICS_FILE))
    try:
        result.records = _read_records(folder / "predictions.jsonl", result.report["count"])
        if (folder / "trace.jsonl").exists():
            result.traces = _read_traces(folder / "trace.jsonl", result.records)
    except RadiError as error:
        result.problems.append(f"{'Traces' if result.records else 'Examples'} left out: {error}.")
    return result


def _read_metrics(path: Path) -> dict[str, Any]:
    report = parse_json(read_text(path), path)
    version = report.get("format_version") if isinstance(report, dict) else None
    if is_number(version) and version > _FORMAT_VERSION:
        raise RadiError(f"{path}: has format {version}; upgrade radi")
    if not (_is_report(report) and _has_scores(report.get("copy_baseline") or report)):
        raise RadiError(f"{path}: is not a report of `radi evaluate`; evaluate again")
    return report


def _is_report(report: Any) -> bool:
    return (
        _has_scores(report)
        and all(isinstance(report.get(key), kind) for key, kind in _REQUIRED.items())
        and all(isinstance(report.get(key) or {}, dict) for key in _SECTIONS)
    )


def _has_scores(section: Any) -> bool:
    return isinstance(section, dict) and isinstance(section.get("scores"), dict)


def _read_records(path: Path, count: int) -> list[Record]:
    records = []
    for number, row in read_json_lines(path):
        if not (isinstance(row, dict) and isinstance(row.get("prediction"), str)):
            raise RadiError(f'{path}, line {number}: has no "prediction"; evaluate again')
        concepts, passages, references = (
            _texts(row.get(key) or [], f'{path}, line {number}: "{key}"')
            for key in ("concepts", "passages", "references")
        )
        source = " ".join(concepts) or str(row.get("source") or "")
        scores = row["scores"] if isinstance(row.get("scores"), dict) else {}
        records.append(Record(source, concepts, row["prediction"], passages, references, scores))
    if len(records) != count:
        raise RadiError(f"{path} has {len(records)} lines for {count} examples; evaluate again")
    return records


def _read_traces(path: Path, records: list[Record]) -> dict[int, list[str]]:
    traces = {}
    for number, row in read_json_lines(path):
        index = row.get("index") if isinstance(row, dict) else None
        if not (isinstance(index, int) and 0 <= index < len(records) and row.get("steps")):
            raise RadiError(f'{path}, line {number}: needs the "index" of an example and "steps"')
        traces[index] = list(_texts(row["steps"], f'{path}, line {number}: "steps"'))
    return traces


def _texts(value: Any, place: str) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(text, str) for text in value)):
        raise RadiError(f"{place} is not a list of texts; evaluate again")
    return tuple(value)


class Score(NamedTuple):
    """Means over seeds. `spread` is their standard deviation, where there are several."""

    value: float
    interval: tuple[float, float] | None
    spread: float | None


class Difference(NamedTuple):
    """A row's score less the baseline's."""

    value: float
    interval: list[float] | None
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
    work: str | None = None
    """In a sweep: `trained` for this row, or `evaluated` with a model that was there."""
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
        """What a trained model's score cannot be compared without."""
        known = {} if self.copies else self.first.settings
        keys = (
            _SEQ2SEQ_DECODING
            if self.first.section("system").get("name") == "seq2seq"
            else _DECODING
        )
        return {key: known[key] for key in keys if key in known}

    @property
    def cost_and_variety(self) -> dict[str, float | None]:
        return {key: self.mean(section, key) for key, section in COST_AND_VARIETY.items()}

    @property
    def hardware(self) -> str:
        return ", ".join(
            unique(str(one.section("cost").get("hardware", "")) for one in self.results)
        )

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
    def scores_each_example(self) -> bool:
        return any(result.task.scores_each_example for result in self.results)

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
