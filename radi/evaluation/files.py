"""Scoring and comparing files of predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from radi.config.evaluation import QA_METRICS, QA_PROTOCOL
from radi.data.files import is_json, read_json_rows
from radi.data.records import Example
from radi.errors import RadiError
from radi.evaluation.predictions import Predictions, read_predictions
from radi.evaluation.references import ReferenceSet
from radi.metrics import bootstrap
from radi.metrics.answer_report import answer_provenance, answer_report, score_answers
from radi.metrics.drift import SentenceEncoder
from radi.metrics.engine import Measured, check_names, measure
from radi.metrics.outputs import copy_baseline
from radi.metrics.scores import provenance, score


def score_file(
    path: Path | Sequence[str],
    references: ReferenceSet,
    *,
    metrics: Sequence[str],
    protocol: str,
    encoder: SentenceEncoder | None = None,
) -> dict[str, Any]:
    """The report of `score`, with the copy baseline if the file has passages, or of answers."""
    _check_names(metrics, protocol)
    _, data, split = references
    system, examples = _read(path, references, protocol)
    mark = {"fallback_corpus": system.fallback} if system.fallback else {}
    if protocol == QA_PROTOCOL:
        scored = score_answers(system.sentences, examples, encoder, metrics=metrics)
        return answer_report(scored, system.sentences, encoder, data=data, split=split) | mark
    report = score(
        system.sentences,
        examples,
        metrics=metrics,
        protocol=protocol,
        split=split,
        data=data,
        selection=system.selection,
        encoder=encoder,
    )
    if system.unfiltered:
        report["unfiltered"] = True
    return report | mark | copy_baseline(report, examples, encoder)


def compare_files(
    a: Path,
    b: Path,
    references: ReferenceSet,
    *,
    metrics: Sequence[str],
    protocol: str,
    encoder: SentenceEncoder | None = None,
) -> dict[str, Any]:
    """A paired bootstrap test of B minus A, for each metric that both systems have."""
    _check_names(metrics, protocol)
    examples, data, split = references
    paths = {"a": a, "b": b}
    read = {key: _read(path, references, protocol) for key, path in paths.items()}
    systems = {key: system for key, (system, _) in read.items()}
    measured = {key: _measure(*read[key], metrics, protocol, encoder) for key in paths}
    missing = measured["b"].missing | measured["a"].missing
    shared = [metric for metric in measured["a"].measurements if metric not in missing]
    measurements = {(key, one): measured[key].measurements[one] for key in paths for one in shared}
    resampled = bootstrap.resample(measurements)
    spread = {metric: resampled["b", metric] - resampled["a", metric] for metric in shared}

    if protocol == QA_PROTOCOL:
        report = answer_provenance(shared, data=data, split=split, count=len(examples))
    else:
        report = provenance(shared, protocol=protocol, data=data, split=split, count=len(examples))
    for key, system in systems.items():
        report[key] = {
            "name": str(paths[key]),
            "selection": system.selection,
            "scores": {metric: measurements[key, metric].value for metric in shared},
            "intervals": {metric: bootstrap.interval(resampled[key, metric]) for metric in shared},
        }
        if system.unfiltered:
            report["unfiltered"] = report[key]["unfiltered"] = True
        if system.fallback:
            report[key]["fallback_corpus"] = system.fallback
    return report | {
        "differences": {
            metric: report["b"]["scores"][metric] - report["a"]["scores"][metric]
            for metric in shared
        },
        "intervals": {metric: bootstrap.interval(spread[metric]) for metric in shared},
        "p_values": {metric: bootstrap.p_value(spread[metric]) for metric in shared},
        "bootstrap": dict(bootstrap.SETTINGS),
        "missing": missing,
    }


def _check_names(metrics: Sequence[str], protocol: str) -> None:
    if protocol != QA_PROTOCOL:
        check_names(metrics, protocol)
    elif unknown := [metric for metric in metrics if metric not in QA_METRICS]:
        raise RadiError(f"no metric '{unknown[0]}' for qa; choose among {', '.join(QA_METRICS)}")


def _read(
    path: Path | Sequence[str], references: ReferenceSet, protocol: str
) -> tuple[Predictions, list[Example]]:
    """A system's output, and the examples with that system's passages."""
    examples = references.examples
    if not isinstance(path, Path):
        if len(path) != len(examples) or not all(isinstance(text, str) for text in path):
            raise RadiError(
                f"there are {len(path)} predictions for {len(examples)} examples; "
                "give one string for each"
            )
        return Predictions(list(path), [()] * len(examples)), examples
    # Answers have a line for each question, however many references it has.
    aligned = [replace(one, references=one.references[:1]) for one in examples]
    system = read_predictions(path, aligned if protocol == QA_PROTOCOL else examples)
    if protocol == QA_PROTOCOL and is_json(path):
        _check_order(path, examples)
    found = zip(examples, system.passages, strict=True)
    return system, [replace(example, passages=hits) for example, hits in found]


def _check_order(path: Path, questions: Sequence[Example]) -> None:
    unit, rows = read_json_rows(path)
    for (number, row), question in zip(rows, questions, strict=False):
        asked = row.get("source", row.get("question")) if isinstance(row, dict) else None
        if isinstance(asked, str) and asked.strip() != question.text:
            raise RadiError(
                f"{path}, {unit} {number}: answers '{asked[:60]}', but the question at this "
                f"position is '{question.text[:60]}'; use the same data in the same order"
            )


def _measure(
    system: Predictions,
    examples: Sequence[Example],
    metrics: Sequence[str],
    protocol: str,
    encoder: SentenceEncoder | None,
) -> Measured:
    if protocol != QA_PROTOCOL:
        return measure(system.sentences, examples, metrics, protocol, encoder)
    scored = score_answers(system.sentences, examples, encoder, metrics=metrics)
    return Measured(scored.measurements, scored.missing)
