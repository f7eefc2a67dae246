"""Scores, with all that a reader needs to know about how they were made."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import radi
from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics import bootstrap
from radi.metrics.drift import SentenceEncoder, describe_drift, drift_notes
from radi.metrics.engine import SCALE, measure
from radi.metrics.java import java_version

FORMAT_VERSION = 1
_ENOUGH_EXAMPLES = 30
_FEW_EXAMPLES = (
    "CIDEr weighs words by their rarity among the references being scored; "
    "it says little about so few examples, and is 0 for one."
)


def score(
    predictions: Sequence[str],
    examples: Sequence[Example],
    *,
    metrics: Sequence[str],
    protocol: str = "commongen",
    split: str = "dev",
    data: str = "",
    selection: str = "as given",
    intervals: bool = True,
    encoder: SentenceEncoder | None = None,
) -> dict[str, Any]:
    """Score a prediction per example. A metric that cannot be computed goes under `missing`.

    Only `drift` needs the `encoder`, and only for predictions of several sentences.
    """
    measurements, missing = measure(predictions, examples, metrics, protocol, encoder)
    drift = describe_drift(predictions, encoder) if "drift" in measurements else None
    resampled = bootstrap.resample(measurements) if intervals else {}
    return {
        **provenance(measurements, protocol=protocol, data=data, split=split, count=len(examples)),
        "selection": selection,
        "scores": {metric: measurement.value for metric, measurement in measurements.items()},
        "intervals": {metric: bootstrap.interval(scores) for metric, scores in resampled.items()},
        **({"bootstrap": dict(bootstrap.SETTINGS)} if resampled else {}),
        "missing": missing,
        **({"drift": drift, "notes": drift_notes(drift)} if drift else {}),
    }


def provenance(
    metrics: Collection[str], *, protocol: str, data: str, split: str, count: int
) -> dict[str, Any]:
    """The fields that every report of `metrics` starts with."""
    return {
        "format_version": FORMAT_VERSION,
        "protocol": protocol,
        "data": data,
        "split": split,
        "count": count,
        "scale": {metric: SCALE[metric] for metric in metrics},
        "versions": _versions(metrics, protocol),
        **({"warning": _FEW_EXAMPLES} if "cider" in metrics and count < _ENOUGH_EXAMPLES else {}),
    }


def _versions(metrics: Collection[str], protocol: str) -> dict[str, str]:
    packages = ["pycocoevalcap", "numpy"]
    packages += ["spacy"] if protocol == "commongen" else []
    packages += ["lemminflect"] if "coverage" in metrics else []
    versions = {"radi": radi.__version__, **{package: version(package) for package in packages}}
    if "meteor" in metrics:
        versions["meteor"] = "1.5"
    if "spice" in metrics:
        versions |= {"spice": "1.0", "corenlp": "3.6.0"}
    if protocol == "coco" or "meteor" in metrics or "spice" in metrics:
        with suppress(RadiError, OSError):
            versions["java"] = java_version()
    return versions
