"""Reading an evaluation's folder."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from radi.config.data import DataConfig
from radi.config.keys import flatten
from radi.data.constraints import read_constraints
from radi.data.files import parse_json, read_json_lines
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.evaluation.contents import changed
from radi.experiments.report.names import KIND, counted, only, unique
from radi.metrics.bootstrap import interval
from radi.metrics.scores import FORMAT_VERSION
from radi.reading import read_text
from radi.registry import TASKS
from radi.runs.fingerprint import fingerprint
from radi.tasks.base import Task
from radi.text.words import composed

METRICS_FILE = "metrics.json"
_REQUIRED = {"protocol": str, "count": int, "scores": dict}
_SECTIONS = (
    *("intervals", "missing", "settings", "source", "leakage", "system", "drift", "versions"),
    *("cost", "diversity", "fingerprints", "copy_baseline"),
)
_INPUT_KEYS = {
    "data": ("data", "source_column", "target_column", "eval.split"),
    "corpus": ("data", "retrieval.corpus", "retrieval.index", "retrieval.chunk_characters"),
    "retriever": (
        KIND,
        *(f"retrieval.{key}" for key in ("encoder", "query_encoder", "reranker", "hits")),
    ),
}
_FILTERING = {"on": "leak filter on", "off": "UNFILTERED", "impossible": "no leak filter"}


class Conditions(NamedTuple):
    """What two results must share for their scores to compare."""

    data: str
    split: str
    number_of_examples: str
    protocol: str
    filtering: str
    drift_encoder: str


@dataclass(eq=False)
class Result:
    folder: Path
    report: dict[str, Any]
    examples: list[Example] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)
    example_scores: list[dict[str, Any]] = field(default_factory=list)
    traces: dict[int, tuple[str, ...]] = field(default_factory=dict)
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

    def bounds(self, metric: str) -> list[float]:
        """Earlier releases stored an interval even where the bootstrap has none to give."""
        pair: Any = self.section("intervals").get(metric)
        valid = isinstance(pair, list) and len(pair) == 2 and all(map(is_number, pair))
        return pair if valid and interval(pair, self.report["count"]) else [math.nan, math.nan]

    @cached_property
    def settings(self) -> dict[str, Any]:
        return only(self.section("system"), ["step"]) | flatten(self.section("settings"))

    @cached_property
    def inputs(self) -> str:
        """A digest of the examples in their order; empty without predictions."""
        return fingerprint([example.query for example in self.examples]) if self.examples else ""

    @property
    def filtering(self) -> str:
        """Whether the leak filter was `on`, `off` or `impossible`; empty where none is recorded."""
        if self.report.get("unfiltered"):
            return "off"
        if not self.section("leakage"):
            return ""
        return "on" if self.section("leakage").get("filtered") else "impossible"

    @cached_property
    def conditions(self) -> Conditions:
        report, encoder = self.report, self.section("drift").get("encoder")
        return Conditions(
            str(report.get("data") or ""),
            f"split {report['split']}" if report.get("split") else "",
            counted(report["count"], self.task.unit),
            f"protocol {report['protocol']}",
            _FILTERING.get(self.filtering, ""),
            f"drift by {encoder}" if encoder else "",
        )

    def of_copying(self) -> Result:
        """The result of copying the top passage, which an evaluation scores beside its own."""
        leakage = only(self.section("leakage"), ["filtered", "removed_hits"])
        own = {"source": {}, "system": {}, "cost": {}, "diversity": {}, "leakage": leakage}
        examples = [replace(one, passages=one.passages[:1]) for one in self.examples]
        copied = [one.passages[0].text if one.passages else "" for one in examples]
        report = self.report | own | self.section("copy_baseline")
        return Result(self.folder, report, examples, copied)


def changed_inputs(results: Sequence[Result]) -> str:
    """The inputs that two of the results name alike, but which changed between them."""
    found = [
        name
        for one, other in combinations(results, 2)
        for name in changed(one.section("fingerprints"), other.section("fingerprints"))
        if name in _INPUT_KEYS
        and all(one.settings.get(key) == other.settings.get(key) for key in _INPUT_KEYS[name])
    ]
    return " and ".join(unique(found))


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def read_result(folder: Path) -> Result:
    """Scores must be readable. Without the other files the report only says less."""
    result = Result(folder, _read_metrics(folder / METRICS_FILE))
    try:
        _add_predictions(result, folder / "predictions.jsonl")
        if (folder / "trace.jsonl").exists():
            result.traces = _read_traces(folder / "trace.jsonl", len(result.examples))
    except RadiError as error:
        result.problems.append(f"{'Traces' if result.examples else 'Examples'} left out: {error}.")
    return result


def _read_metrics(path: Path) -> dict[str, Any]:
    report = parse_json(read_text(path), path)
    version = report.get("format_version") if isinstance(report, dict) else None
    if is_number(version) and version > FORMAT_VERSION:
        raise RadiError(f"{path}: has format {version}; upgrade radi")
    if not (
        isinstance(report, dict)
        and all(isinstance(report.get(key), kind) for key, kind in _REQUIRED.items())
        and all(isinstance(report.get(key) or {}, dict) for key in _SECTIONS)
        and isinstance((report.get("copy_baseline") or report).get("scores"), dict)
    ):
        raise RadiError(f"{path}: is not a report of `radi evaluate`; evaluate again")
    return report


def _add_predictions(result: Result, path: Path) -> None:
    lines, count = list(read_json_lines(path)), result.report["count"]
    examples = [_example(row, f"{path}, line {number}") for number, row in lines]
    if len(lines) != count:
        raise RadiError(f"{path} has {len(lines)} lines for {count} examples; evaluate again")
    rows = [row for _, row in lines]
    result.examples, result.predictions = examples, [row["prediction"] for row in rows]
    if all(isinstance(row.get("scores"), dict) for row in rows):
        result.example_scores = [row["scores"] for row in rows]


def _example(row: Any, place: str) -> Example:
    if not (isinstance(row, dict) and isinstance(row.get("prediction"), str)):
        raise RadiError(f'{place}: has no "prediction"; evaluate again')
    concepts = _texts(row, "concepts", place)
    return Example(
        concepts,
        _texts(row, "references", place),
        composed(str(row.get("source") or "")),
        tuple(Passage("", text) for text in _texts(row, "passages", place)),
        constraints=read_constraints(row, concepts, place),
    )


def _read_traces(path: Path, count: int) -> dict[int, tuple[str, ...]]:
    traces = {}
    for number, row in read_json_lines(path):
        index = row.get("index") if isinstance(row, dict) else None
        if not (isinstance(index, int) and 0 <= index < count and row.get("steps")):
            raise RadiError(f'{path}, line {number}: needs the "index" of an example and "steps"')
        traces[index] = _texts(row, "steps", f"{path}, line {number}")
    return traces


def _texts(row: dict[str, Any], key: str, place: str) -> tuple[str, ...]:
    value = row.get(key) or []
    if not (isinstance(value, list) and all(isinstance(text, str) for text in value)):
        raise RadiError(f'{place}: "{key}" is not a list of texts; evaluate again')
    return tuple(value)
