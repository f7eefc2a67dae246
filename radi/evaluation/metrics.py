"""Measuring one system with several metrics, of which any may fail."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from radi.config.evaluation import METRICS, PROTOCOLS
from radi.data.records import Example
from radi.errors import RadiError, first_line
from radi.evaluation.measurement import Measurement, References, Sentences, mean_of
from radi.evaluation.overlap import bleu, cider, rouge_l
from radi.evaluation.protocols import tokenise
from radi.text.inflections import coverage

SCALE = {metric: 10 if metric == "cider" else 100 for metric in METRICS}

_SCORERS: dict[str, Callable[[Sentences, References], Measurement]] = {
    **{f"bleu{order}": partial(bleu, order=order) for order in range(1, 5)},
    "rouge_l": rouge_l,
    "cider": cider,
}


class Measured(NamedTuple):
    """Measurements on the papers' scale, and the reason for each metric that has none."""

    measurements: dict[str, Measurement]
    missing: dict[str, str]


def check_names(metrics: Sequence[str], protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise RadiError(f"no protocol '{protocol}'; choose one of {', '.join(PROTOCOLS)}")
    for metric in metrics:
        if metric not in METRICS:
            raise RadiError(f"no metric '{metric}'; choose among {', '.join(METRICS)}")


def measure(
    predictions: Sentences, examples: Sequence[Example], metrics: Sequence[str], protocol: str
) -> Measured:
    check_names(metrics, protocol)
    if len(predictions) != len(examples):
        raise RadiError(f"{len(predictions)} predictions for {len(examples)} examples")
    if reason := _why_unscorable(examples):
        return Measured({}, dict.fromkeys(metrics, reason))

    measured = Measured({}, {})
    texts = None
    if official := [metric for metric in metrics if metric != "coverage"]:
        try:
            texts = tokenise(protocol, predictions, [example.references for example in examples])
        except Exception as error:
            measured.missing.update(dict.fromkeys(official, _reason(error)))
    for metric in dict.fromkeys(metrics):
        try:
            if metric == "coverage":
                measured.measurements[metric] = _coverage(predictions, examples).times(100)
            elif texts:
                measured.measurements[metric] = _SCORERS[metric](*texts).times(SCALE[metric])
        except Exception as error:  # No scorer may end a training run.
            measured.missing[metric] = _reason(error)
    return measured


def _why_unscorable(examples: Sequence[Example]) -> str:
    bare = sum(not example.references for example in examples)
    if not examples:
        return "there are no examples"
    if bare == len(examples):
        return "the examples have no references (CommonGen withholds those of test); score dev"
    return f"{bare} of {len(examples)} examples have no reference; add them" if bare else ""


def _coverage(predictions: Sentences, examples: Sequence[Example]) -> Measurement:
    if bare := sum(not example.concepts for example in examples):
        raise RadiError(f"{bare} of {len(examples)} examples have no concepts to cover")
    pairs = zip(examples, predictions, strict=True)
    return mean_of([coverage(example.concepts, prediction) for example, prediction in pairs])


def _reason(error: Exception) -> str:
    if isinstance(error, RadiError):
        return str(error)
    return f"the scorer failed ({type(error).__name__}: {first_line(error)}); run 'radi doctor'"
