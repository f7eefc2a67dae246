"""Reading an evaluation's folder, and telling which results compare."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, TypeGuard

from radi.config.data import DataConfig
from radi.config.migration import is_sound_interval, settings_of_result
from radi.data.constraints import read_constraints
from radi.data.files import parse_json, read_json_lines
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.evaluation.contents import changed
from radi.experiments.report.names import KIND, only, unique
from radi.metrics.scores import FORMAT_VERSION
from radi.reading import read_text
from radi.registry import TASKS
from radi.tasks.base import Task
from radi.text.words import composed

METRICS_FILE = "metrics.json"
_SECTIONS = ["intervals", "missing", "settings", "source", "leakage", "system", "drift", "cost"]
_SECTIONS += ["diversity", "versions", "fingerprints", "copy_baseline"]
_TYPES = {"protocol": str, "count": int, "scores": dict} | dict.fromkeys(_SECTIONS, dict)
_FILTERING = {"on": "leak filter on", "off": "UNFILTERED", "impossible": "no leak filter", "": ""}
_INPUT_KEYS = {
    "data": ["data", "source_column", "target_column", "eval.split"],
    "corpus": ["data", "retrieval.corpus", "retrieval.index", "retrieval.chunk_characters"],
    "retriever": [
        KIND,
        *map("retrieval.{}".format, ["encoder", "query_encoder", "reranker", "hits"]),
    ],
}


@dataclass(eq=False)
class Result:
    folder: Path
    report: dict[str, Any]
    """metrics.json, with an empty dictionary for each section that it lacks."""
    examples: list[Example] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)
    example_scores: list[dict[str, Any]] = field(default_factory=list)
    traces: dict[int, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What could not be read or checked."""

    @property
    def task(self) -> type[Task]:
        name = str(self.report.get("task", DataConfig.task))
        return TASKS[name] if name in TASKS else Task  # noqa: SIM401

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: value for name, value in self.report["scores"].items() if is_number(value)}

    @cached_property
    def settings(self) -> dict[str, Any]:
        return settings_of_result(self.report)

    @cached_property
    def queries(self) -> tuple[str, ...]:
        return tuple(example.query for example in self.examples)

    @property
    def filtering(self) -> str:
        """Whether the leak filter was `on`, `off` or `impossible`; empty where none is recorded."""
        if self.report.get("unfiltered"):
            return "off"
        if not self.report["leakage"]:
            return ""
        return "on" if self.report["leakage"].get("filtered") else "impossible"

    @cached_property
    def conditions(self) -> dict[str, str]:
        """What two results must share for their scores to compare."""
        report, encoder = self.report, self.report["drift"].get("encoder")
        plural = "" if report["count"] == 1 else "s"
        return {
            "data": str(report.get("data") or ""),
            "split": f"split {report['split']}" if report.get("split") else "",
            "number of examples": f"{report['count']:,} {self.task.unit}{plural}",
            "protocol": f"protocol {report['protocol']}",
            "filtering": _FILTERING[self.filtering],
            "drift encoder": f"drift by {encoder}" if encoder else "",
        }

    def bounds(self, metric: str) -> list[float]:
        pair: Any = self.report["intervals"].get(metric)
        valid = isinstance(pair, list) and len(pair) == 2 and all(map(is_number, pair))
        return pair if valid and is_sound_interval(pair, self.report) else [math.nan, math.nan]

    def of_copying(self) -> Result:
        """The result of copying the top passage, which an evaluation scores beside its own."""
        report: dict[str, Any] = dict(self.report, source={}, system={}, cost={}, diversity={})
        report["leakage"] = only(report["leakage"], ["filtered", "removed_hits"])
        report |= report["copy_baseline"] | {"notes": [], "warning": None}
        examples = [replace(one, passages=one.passages[:1]) for one in self.examples]
        copied = [one.passages[0].text if one.passages else "" for one in examples]
        return Result(self.folder, report, examples, copied)


def comparable_sets(results: Sequence[Result]) -> dict[Result, int]:
    """One number for results with the same conditions and examples, where examples are known."""
    known = {repr(one.conditions): one.queries for one in reversed(results) if one.queries}
    kinds = [(repr(r.conditions), r.queries or known.get(repr(r.conditions))) for r in results]
    return dict(zip(results, map(unique(kinds).index, kinds), strict=True))


def changed_inputs(results: Sequence[Result]) -> str:
    """The inputs that two of the results name alike, but which changed between them."""
    found = [
        name
        for one, other in combinations(results, 2)
        for name in changed(one.report["fingerprints"], other.report["fingerprints"])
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
        result.notes.append(f"{'Traces' if result.examples else 'Examples'} left out: {error}.")
    return result


def _read_metrics(path: Path) -> dict[str, Any]:
    stored = parse_json(read_text(path), path)
    report = stored if isinstance(stored, dict) else {}
    if is_number(report.get("format_version")) and report["format_version"] > FORMAT_VERSION:
        raise RadiError(f"{path}: has format {report['format_version']}; upgrade radi")
    report |= {name: report.get(name) or {} for name in _SECTIONS}
    valid = all(isinstance(report.get(key), kind) for key, kind in _TYPES.items())
    if not (valid and isinstance((report["copy_baseline"] or report).get("scores"), dict)):
        raise RadiError(f"{path}: is not a report of `radi evaluate`; evaluate again")
    return report


def _add_predictions(result: Result, path: Path) -> None:
    rows, count = dict(read_json_lines(path)), result.report["count"]
    examples = [_example(row, f"{path}, line {number}") for number, row in rows.items()]
    if len(rows) != count:
        raise RadiError(f"{path} has {len(rows)} lines for {count} examples; evaluate again")
    result.examples = examples
    result.predictions = [row["prediction"] for row in rows.values()]
    if all(isinstance(row.get("scores"), dict) for row in rows.values()):
        result.example_scores = [row["scores"] for row in rows.values()]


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
        if not (isinstance(row, dict) and row.get("index") in range(count) and row.get("steps")):
            raise RadiError(f'{path}, line {number}: needs the "index" of an example and "steps"')
        traces[int(row["index"])] = _texts(row, "steps", f"{path}, line {number}")
    return traces


def _texts(row: dict[str, Any], key: str, place: str) -> tuple[str, ...]:
    value = row.get(key) or []
    if not (isinstance(value, list) and all(isinstance(text, str) for text in value)):
        raise RadiError(f'{place}: "{key}" is not a list of texts; evaluate again')
    return tuple(value)
