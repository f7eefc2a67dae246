"""The one metric engine: measuring, and reporting the scores with how they were made."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, NamedTuple

import radi
from radi.config.evaluation import PROTOCOLS, QA_PROTOCOL
from radi.console import warn
from radi.data.records import Example
from radi.errors import RadiError, first_line
from radi.metrics import bootstrap
from radi.metrics.base import Measurement, Scoring
from radi.metrics.drift import describe_drift, drift_notes
from radi.metrics.java import java_version
from radi.metrics.protocols import WITH_JAVA
from radi.registry import METRICS

FORMAT_VERSION = 1
_ENOUGH_EXAMPLES = 30
_TOKENISED = frozenset({"bleu4", "rouge_l", "meteor", "cider", "spice"})
_FEW_EXAMPLES = (
    "CIDEr weighs words by their rarity among the references being scored; "
    "it says little about so few examples, and is 0 for one."
)


class Measured(NamedTuple):
    """Measurements on the papers' scale, and the reason for each metric that has none."""

    measurements: dict[str, Measurement]
    missing: dict[str, str]


def check_names(metrics: Sequence[str], protocol: str) -> None:
    if protocol not in (*PROTOCOLS, QA_PROTOCOL):
        raise RadiError(f"no protocol '{protocol}'; choose one of {', '.join(PROTOCOLS)}")
    for name in metrics:
        if name not in METRICS or protocol not in METRICS[name].protocols:
            known = ", ".join(one for one in METRICS if protocol in METRICS[one].protocols)
            raise RadiError(f"no metric '{name}' in the protocol {protocol}; choose among {known}")


def measure(scoring: Scoring, metrics: Sequence[str]) -> Measured:
    """No scorer may end a training run, so one that fails is only missing."""
    check_names(metrics, scoring.protocol)
    if len(scoring.predictions) != len(scoring.examples):
        raise RadiError(
            f"{len(scoring.predictions)} predictions for {len(scoring.examples)} examples"
        )

    # METEOR spends seconds on loading its tables, in which the others can work. It starts after
    # the first of them, so that the texts are tokenised once.
    others = [name for name in metrics if name != "meteor"]
    results = {name: _attempt(name, scoring) for name in others[:1]}
    with ThreadPoolExecutor(1) as background:
        meteor = background.submit(_attempt, "meteor", scoring) if "meteor" in metrics else None
        results |= {name: _attempt(name, scoring) for name in others[1:]}
    if meteor:
        results["meteor"] = meteor.result()

    measured = Measured({}, {})
    for name in metrics:
        result = results[name]
        if isinstance(result, str):
            measured.missing[name] = result
        else:
            measured.measurements[name] = result
    return measured


def _attempt(name: str, scoring: Scoring) -> Measurement | str:
    """The measurement, or the reason that there is none."""
    try:
        metric = METRICS[name](scoring.config)
        _check_examples(scoring.examples, metric.needs_references)
        measurement = metric.measure(scoring).times(metric.scale)
    except RadiError as error:
        return str(error)
    except Exception as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        return f"the scorer failed ({cause}); run 'radi doctor'"
    return measurement if math.isfinite(measurement.value) else "its value is not finite"


def warn_of_missing_metrics(metrics: Sequence[str], protocol: str) -> None:
    """Before the long work, while there is time to mend it."""
    by_reason: dict[str, list[str]] = {}
    for name in metrics:
        try:
            METRICS[name]().check(protocol)
        except RadiError as error:
            by_reason.setdefault(str(error), []).append(name)
    for reason, names in by_reason.items():
        warn(f"{', '.join(names)} will be missing: {reason}")


def score_report(
    scoring: Scoring,
    measured: Measured,
    *,
    data: str = "",
    split: str = "dev",
    selection: str = "as given",
    intervals: bool = True,
) -> dict[str, Any]:
    measurements = measured.measurements
    resampled = bootstrap.resample(measurements) if intervals else {}
    report = {
        **report_header(scoring, measurements, data, split),
        "selection": selection,
        "scores": {metric: measurement.value for metric, measurement in measurements.items()},
        "intervals": bootstrap.intervals(resampled, len(scoring.examples)),
        **({"bootstrap": dict(bootstrap.SETTINGS)} if intervals else {}),
        "missing": measured.missing,
        "notes": _dropped_letters(scoring, measurements),
    }
    if "drift" in (*measurements, *measured.missing):
        section = describe_drift(scoring.predictions, scoring.encoder)
        report |= {"drift": section, "notes": report["notes"] + drift_notes(section)}
    return report


def report_header(
    scoring: Scoring, metrics: Collection[str], data: str, split: str
) -> dict[str, Any]:
    count = len(scoring.examples)
    return {
        "format_version": FORMAT_VERSION,
        "protocol": scoring.protocol,
        "data": data,
        "split": split,
        "count": count,
        "scale": {metric: METRICS[metric].scale for metric in metrics},
        "versions": _versions(metrics, scoring.protocol) | METRICS.packages,
        **({"warning": _FEW_EXAMPLES} if "cider" in metrics and count < _ENOUGH_EXAMPLES else {}),
    }


def _dropped_letters(scoring: Scoring, metrics: Collection[str]) -> list[str]:
    """Official scorers keep their value here, even where they cannot see a script."""
    given = [
        (text, *one.references)
        for text, one in zip(scoring.predictions, scoring.examples, strict=True)
    ]
    if scoring.protocol == QA_PROTOCOL and {"rouge1", "rouge_l"} & {*metrics}:
        scorer = "ROUGE's scorer drops non-Latin and accented letters"
        lost = sum(any(map(_letters_beyond_ascii, texts)) for texts in given)
    elif scoring.protocol in WITH_JAVA and _TOKENISED.intersection(metrics):
        scorer = "The coco protocol's tokenizer drops letters that it does not know"
        seen = [(text, *group) for text, group in zip(*scoring.tokenised, strict=True)]
        lost = sum(
            _letters_beyond_ascii("".join(after)) < _letters_beyond_ascii("".join(before))
            for before, after in zip(given, seen, strict=True)
        )
    else:
        return []
    return [f"{scorer}, which {lost / len(given):.1%} of the examples have."] if lost else []


def _letters_beyond_ascii(text: str) -> int:
    return 0 if text.isascii() else sum(one.isalpha() and not one.isascii() for one in text)


def _check_examples(examples: Sequence[Example], needs_references: bool) -> None:
    bare = sum(needs_references and not example.references for example in examples)
    if not examples:
        raise RadiError("there are no examples")
    if bare == len(examples):
        raise RadiError("the examples have no references; score a split that has them")
    if bare:
        raise RadiError(f"{bare} of {len(examples)} examples have no reference; add them")


def _versions(metrics: Collection[str], protocol: str) -> dict[str, str]:
    packages = ["pycocoevalcap", "numpy"] if protocol in PROTOCOLS else ["numpy"]
    if protocol == "commongen" and find_spec("spacy"):
        packages.append("spacy")
    if "coverage" in metrics:
        packages.append("lemminflect")
    versions = {"radi": radi.__version__, **{package: version(package) for package in packages}}
    if "meteor" in metrics:
        versions["meteor"] = "1.5"
    if "spice" in metrics:
        versions |= {"spice": "1.0", "corenlp": "3.6.0"}
    if protocol in WITH_JAVA or "meteor" in metrics or "spice" in metrics:
        with suppress(RadiError, OSError):
            versions["java"] = java_version()
    return versions
