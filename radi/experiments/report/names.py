"""What metrics and settings are called in a report."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_METRICS = {
    **{f"bleu{order}": f"BLEU-{order}" for order in range(1, 5)},
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "exact_match": "Exact match",
    "rouge1": "ROUGE-1",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "cider": "CIDEr",
    "spice": "SPICE",
    "coverage": "Coverage",
    "drift": "Drift",
    "copy_rate": "Copy rate",
    "redundancy": "Redundancy",
    "answer_length": "Words",
    "seconds": "Seconds",
    "tokens_per_second": "Tokens/s",
}

LOWER_IS_BETTER = ("drift", "redundancy", "seconds")
WITHOUT_A_BEST = ("copy_rate", "answer_length")
COPY = "copy"
COPY_LABEL = "copy the top passage"


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric)


def in_order(metrics: Iterable[str]) -> list[str]:
    """Each metric once, in the papers' order."""
    given = list(dict.fromkeys(metrics))
    return [one for one in _METRICS if one in given] + [one for one in given if one not in _METRICS]


def varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that do not have one value throughout."""
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


def assignments(settings: Mapping[str, Any], keys: Iterable[str]) -> list[str]:
    """`key=value`, as it would be typed, for those of `keys` that are set."""
    values = {key: settings[key] for key in keys if key in settings}
    return [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in values.items()]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    """Without line breaks, or characters that would steer a terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
