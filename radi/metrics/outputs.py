"""A model's scores beside what puts them in proportion: leakage, copying and output quality."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from radi.data.records import Example
from radi.metrics.drift import SentenceEncoder
from radi.metrics.overlap import bleu, diversity
from radi.metrics.scores import score
from radi.text.copies import CopyFinder
from radi.text.inflections import repeated_content_words
from radi.text.words import normalise, normalised_words

_ORACLE = "oracle: each example's candidate with the best BLEU-4 against the references"
_UNFILTERABLE = "hits cannot be filtered without references, so they may contain some"


def assess(
    predictions: Sequence[str],
    candidates: Sequence[Sequence[str]],
    examples: Sequence[Example],
    *,
    filtered: bool,
    removed_hits: int,
    metrics: Sequence[str],
    protocol: str,
    split: str,
    data: str,
    selection: str,
    oracle: bool = False,
    encoder: SentenceEncoder | None = None,
) -> dict[str, Any]:
    """The report of `score`, with the sections that need passages or candidates."""
    report = score(
        predictions,
        examples,
        metrics=metrics,
        protocol=protocol,
        split=split,
        data=data,
        selection=selection,
        encoder=encoder,
    )
    has_references = any(example.references for example in examples)
    if not filtered:
        report["unfiltered"] = True
    report["leakage"] = {
        "filtered": filtered and has_references,
        "removed_hits": removed_hits,
        **_copy_shares(predictions, examples),
        **({} if has_references else {"note": _UNFILTERABLE}),
    }
    report["outputs"] = output_statistics(predictions)
    if spread := diversity(candidates):
        report["diversity"] = spread
    report |= copy_baseline(report, examples, encoder)
    if report["scores"] and oracle:
        groups = candidates or [[prediction] for prediction in predictions]
        best = [_closest(group, example) for group, example in zip(groups, examples, strict=True)]
        report["oracle"] = _beside(report, best, examples, _ORACLE, encoder)
    return report


def copy_baseline(
    report: dict[str, Any], examples: Sequence[Example], encoder: SentenceEncoder | None = None
) -> dict[str, Any]:
    """The `copy_baseline` section for `report`; nothing without scores or passages."""
    if not (report["scores"] and any(example.passages for example in examples)):
        return {}
    top = [example.passages[0].text if example.passages else "" for example in examples]
    return {"copy_baseline": _beside(report, top, examples, "the top passage", encoder)}


def output_statistics(predictions: Sequence[str]) -> dict[str, float]:
    """Mean length in words, and the shares (0 to 1) that are empty or repeat a content word."""
    lengths = [len(normalised_words(prediction)) for prediction in predictions]
    count = max(len(predictions), 1)
    return {
        "mean_length": sum(lengths) / count,
        "empty_share": lengths.count(0) / count,
        "repeat_share": sum(repeated_content_words(text) > 0 for text in predictions) / count,
    }


def _beside(
    report: dict[str, Any],
    sentences: Sequence[str],
    examples: Sequence[Example],
    selection: str,
    encoder: SentenceEncoder | None,
) -> dict[str, Any]:
    metrics, protocol = list(report["scores"]), report["protocol"]
    other = score(sentences, examples, metrics=metrics, protocol=protocol, encoder=encoder)
    return {"selection": selection} | {
        key: other[key] for key in ("scores", "intervals", "missing")
    }


def _copy_shares(predictions: Sequence[str], examples: Sequence[Example]) -> dict[str, float]:
    """The shares of outputs that copy, and that copy or nearly copy, one of their passages."""
    found = [
        CopyFinder(passage.text for passage in example.passages).find(prediction)
        for prediction, example in zip(predictions, examples, strict=True)
    ]
    count = max(len(found), 1)
    return {
        "copy_share": sum(any(copy.exact for copy in copies) for copies in found) / count,
        "near_copy_share": sum(map(bool, found)) / count,
    }


def _closest(candidates: Sequence[str], example: Example) -> str:
    references = [[normalise(reference) for reference in example.references]] * len(candidates)
    measurement = bleu([normalise(candidate) for candidate in candidates], references, 4)
    return candidates[int(np.argmax(measurement.pool(measurement.statistics)))]
