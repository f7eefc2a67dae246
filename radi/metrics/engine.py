"""Measuring one system with several metrics, of which any may fail."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from radi.config.evaluation import METRICS, PROTOCOLS
from radi.data.records import Example
from radi.errors import RadiError, first_line
from radi.metrics.answers import NO_PASSAGES, copy_rate
from radi.metrics.base import Measurement, References, Sentences, mean_of
from radi.metrics.drift import SentenceEncoder, drifts
from radi.metrics.meteor import meteor
from radi.metrics.overlap import bleu, cider, rouge_l
from radi.metrics.protocols import tokenise
from radi.metrics.spice import spice
from radi.text.inflections import coverage

T = TypeVar("T")

SCALE = {metric: 10 if metric == "cider" else 100 for metric in METRICS}

_OWN = ("coverage", "drift", "copy_rate")
_SCORERS: dict[str, Callable[[Sentences, References], Measurement]] = {
    **{f"bleu{order}": partial(bleu, order=order) for order in range(1, 5)},
    "rouge_l": rouge_l,
    "cider": cider,
    "spice": spice,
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
    predictions: Sentences,
    examples: Sequence[Example],
    metrics: Sequence[str],
    protocol: str,
    encoder: SentenceEncoder | None = None,
) -> Measured:
    check_names(metrics, protocol)
    if len(predictions) != len(examples):
        raise RadiError(f"{len(predictions)} predictions for {len(examples)} examples")
    results: dict[str, Measurement | str] = {}
    if reason := _why_unscorable(examples):
        results = dict.fromkeys(metrics, reason)
    else:
        if official := [metric for metric in dict.fromkeys(metrics) if metric not in _OWN]:
            results = _official(official, protocol, predictions, examples)
        if "coverage" in metrics:
            results["coverage"] = _attempt(_coverage, predictions, examples)
    # These two need no references.
    if examples and "drift" in metrics:
        results["drift"] = _attempt(lambda: mean_of(drifts(predictions, encoder)))
    if examples and "copy_rate" in metrics:
        results["copy_rate"] = _attempt(_copy_rate, predictions, examples)
    measured = Measured({}, {})
    for metric in metrics:
        result = results[metric]
        if isinstance(result, str):
            measured.missing[metric] = result
        else:
            measured.measurements[metric] = result.times(SCALE[metric])
    return measured


def _official(
    metrics: list[str], protocol: str, predictions: Sentences, examples: Sequence[Example]
) -> dict[str, Measurement | str]:
    texts = _attempt(tokenise, protocol, predictions, [example.references for example in examples])
    if isinstance(texts, str):
        return dict.fromkeys(metrics, texts)
    # METEOR spends seconds on loading its tables, in which the others can work.
    with ThreadPoolExecutor(1) as background:
        start_meteor = partial(_attempt, meteor, *texts)
        pending = background.submit(start_meteor) if "meteor" in metrics else None
        results = {name: _attempt(_SCORERS[name], *texts) for name in metrics if name != "meteor"}
        return results | ({"meteor": pending.result()} if pending else {})


def _attempt(step: Callable[..., T], *arguments: object) -> T | str:
    """The result of `step`, or why there is none: no scorer may end a training run."""
    try:
        return step(*arguments)
    except RadiError as error:
        return str(error)
    except Exception as error:
        return f"the scorer failed ({type(error).__name__}: {first_line(error)}); run 'radi doctor'"


def _why_unscorable(examples: Sequence[Example]) -> str:
    bare = sum(not example.references for example in examples)
    if not examples:
        return "there are no examples"
    if bare == len(examples):
        return "the examples have no references (CommonGen withholds those of test); score dev"
    return f"{bare} of {len(examples)} examples have no reference; add them" if bare else ""


def _copy_rate(predictions: Sentences, examples: Sequence[Example]) -> Measurement:
    if not any(example.passages for example in examples):
        raise RadiError(NO_PASSAGES)
    return mean_of(list(map(copy_rate, predictions, (example.passages for example in examples))))


def _coverage(predictions: Sentences, examples: Sequence[Example]) -> Measurement:
    if bare := sum(not example.concepts for example in examples):
        raise RadiError(f"{bare} of {len(examples)} examples have no concepts to cover")
    pairs = zip(examples, predictions, strict=True)
    return mean_of([coverage(example.concepts, prediction) for example, prediction in pairs])
