"""Scoring and comparing files of predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from radi.evaluation import bootstrap
from radi.evaluation.metrics import check_names, measure
from radi.evaluation.outputs import copy_baseline
from radi.evaluation.predictions import read_predictions
from radi.evaluation.references import ReferenceSet
from radi.evaluation.scoring import provenance, score


def score_file(
    path: Path, references: ReferenceSet, *, metrics: Sequence[str], protocol: str
) -> dict[str, Any]:
    """The report of `score`, with the copy baseline if the file has passages."""
    check_names(metrics, protocol)
    examples, data, split = references
    system = read_predictions(path, examples)
    report = score(
        system.sentences,
        examples,
        metrics=metrics,
        protocol=protocol,
        split=split,
        data=data,
        selection=system.selection,
    )
    if system.unfiltered:
        report["unfiltered"] = True
    found = zip(examples, system.passages, strict=True)
    return report | copy_baseline(report, [replace(one, passages=hits) for one, hits in found])


def compare_files(
    a: Path, b: Path, references: ReferenceSet, *, metrics: Sequence[str], protocol: str
) -> dict[str, Any]:
    """A paired bootstrap test of B minus A, for each metric that both systems have."""
    check_names(metrics, protocol)
    examples, data, split = references
    paths = {"a": a, "b": b}
    systems = {key: read_predictions(path, examples) for key, path in paths.items()}
    measured = {key: measure(systems[key].sentences, examples, metrics, protocol) for key in paths}
    missing = measured["b"].missing | measured["a"].missing
    shared = [metric for metric in measured["a"].measurements if metric not in missing]
    measurements = {(key, one): measured[key].measurements[one] for key in paths for one in shared}
    resampled = bootstrap.resample(measurements)
    spread = {metric: resampled["b", metric] - resampled["a", metric] for metric in shared}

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
