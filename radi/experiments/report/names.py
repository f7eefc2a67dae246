"""What metrics and settings are called in a report."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from radi.registry import METRICS

T = TypeVar("T")
Key = TypeVar("Key")
COPY_LABEL = "copy the top passage"


def in_order(metrics: Iterable[str]) -> list[str]:
    """Each metric once, in the papers' order."""
    given = dict.fromkeys(metrics)
    return list(dict.fromkeys([*(name for name in METRICS.built_in if name in given), *given]))


def unique(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(lines))


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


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
