"""A model's scores beside what puts them in proportion: leakage, copying and output quality."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from radi.data.records import Example, Output
from radi.metrics.base import Scoring
from radi.metrics.overlap import bleu, diversity
from radi.metrics.scores import measure, score_report
from radi.text.copies import CopyFinder
from radi.text.inflections import repeated_content_words
from radi.text.words import normalise, normalised_words

_ORACLE = "oracle: each example's candidate with the best BLEU-4 against the references"
_UNFILTERABLE = "hits cannot be filtered without references, so they may contain some"


def output_sections(
    report: dict[str, Any], scoring: Scoring, filtered: bool, removed_hits: int
) -> dict[str, Any]:
    """The sections beside a report's scores that need passages or candidates."""
    predictions, examples = scoring.predictions, scoring.examples
    groups = [output.candidates or [output.prediction] for output in scoring.outputs]
    has_references = any(example.references for example in examples)
    leakage = {
        "filtered": filtered and has_references,
        "removed_hits": removed_hits,
        **_copy_shares(predictions, examples),
    }
    sections: dict[str, Any] = {"leakage": leakage, "outputs": output_statistics(predictions)}
    if not has_references:
        sections["leakage"]["note"] = _UNFILTERABLE
    sections |= copy_baseline(report, scoring)
    if any(len(group) > 1 for group in groups):
        sections["diversity"] = diversity(groups)
    if report["scores"] and scoring.config and scoring.config.oracle:
        closest = list(map(_closest, groups, examples))
        sections["oracle"] = _beside(report, scoring, closest, _ORACLE)
    return sections


def copy_baseline(report: dict[str, Any], scoring: Scoring) -> dict[str, Any]:
    """The `copy_baseline` section for `report`; nothing without scores or passages."""
    if not (report["scores"] and any(example.passages for example in scoring.examples)):
        return {}
    top = [example.passages[0].text if example.passages else "" for example in scoring.examples]
    return {"copy_baseline": _beside(report, scoring, top, "the top passage")}


def source_statistics(outputs: Sequence[Output]) -> dict[str, float]:
    return {
        "passages_read": fmean(output.passages_read for output in outputs),
        "truncated_share": fmean(output.truncated for output in outputs),
    }


def shortfalls(outputs: Sequence[Output]) -> dict[str, int]:
    return {
        "truncated_outputs": sum(output.at_limit for output in outputs),
        "refusals": sum(output.refused for output in outputs),
    }


def shortfall_notes(outputs: Sequence[Output]) -> list[str]:
    events = ("stopped at the length limit", "were refused or left empty, and count as empty")
    return [
        f"{count / len(outputs):.1%} of the outputs {event}."
        for count, event in zip(shortfalls(outputs).values(), events, strict=True)
        if count
    ]


def cost_statistics(outputs: Sequence[Output]) -> dict[str, float]:
    """Of generating, without loading and retrieval. What a system does not count is left out."""
    columns = {
        "seconds_per_example": [output.seconds for output in outputs],
        "passes_per_example": [output.model_calls for output in outputs],
    }
    return {
        name: fmean(value or 0 for value in column)
        for name, column in columns.items()
        if None not in column
    }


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
    report: dict[str, Any], scoring: Scoring, predictions: Sequence[str], selection: str
) -> dict[str, Any]:
    scoring = replace(scoring, predictions=predictions, outputs=())
    other = score_report(scoring, measure(scoring, list(report["scores"])), selection=selection)
    return {key: other[key] for key in ("selection", "scores", "intervals", "missing")}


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
    return candidates[int(np.argmax(measurement.by_example()))]
