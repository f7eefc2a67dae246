"""What settings, retrievers and metrics are called in a report, and small helpers for lists."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from radi.config.retrieval import DEFAULT_ENCODER
from radi.errors import RadiError
from radi.experiments.sweep.grid import AT_EVALUATION, Settings, row_label
from radi.metrics.base import metric_title
from radi.retrieval.index import MANIFEST, read_record

T = TypeVar("T")
Key = TypeVar("Key")
KIND, TOP_K = "retrieval.kind", "retrieval.top_k"
NAMED_BY = {"dpr": "retrieval.encoder", "file": "retrieval.hits"}
"""The retrievers whose kind says too little, and the key that names them."""


def retriever_name(config: Settings) -> str:
    """A dense retriever's encoder, the files that hold the hits, or else the kind."""
    kind = str(config.get(KIND))
    if kind == "file":
        return "+".join(Path(path).name for path in config.get(NAMED_BY[kind]) or [kind])
    if kind != "dpr":
        return kind
    if NAMED_BY[kind] not in config:  # A cell that has not begun.
        return "dense"
    encoder = Path(encoder_of(config))
    if encoder.name.startswith("dpr-ctx_encoder"):
        return "DPR"
    # Folders of these names hold whichever encoder was fine-tuned.
    return "/".join(encoder.parts[-2:]) if encoder.name in ("dpr", "model") else encoder.name


def with_retrievers_named(
    settings: Settings, training: Settings, evaluation: Settings, kinds: Collection[str] = NAMED_BY
) -> Settings:
    """With each retriever's name for its kind, and without the key that gave the name."""
    named = dict(settings)
    for prefix, config in (("", training), (AT_EVALUATION, evaluation)):
        kind = settings.get(prefix + KIND)
        if kind in kinds:
            named[prefix + KIND] = retriever_name(config)
            named.pop(prefix + NAMED_BY[str(kind)], None)
    return named


def encoder_of(config: Settings) -> str:
    encoder, index = config.get("retrieval.encoder"), config.get("retrieval.index")
    if encoder or not index:
        return encoder or DEFAULT_ENCODER
    with suppress(RadiError):
        towers = read_record(Path(index, MANIFEST)).plan.towers
        if towers:
            return towers.passage.name
    return f"the encoder of {Path(index).name}"


def labels_of(settings: dict[Key, Settings]) -> dict[Key, str]:
    """In brief, or spelled out if different settings would read the same."""
    brief = {key: row_label(one) if one else "" for key, one in settings.items()}
    exact = {key: spelled_out(one) for key, one in settings.items()}
    has_seeds = any("seed" in one for one in settings.values())  # A brief label leaves them out.
    return exact if has_seeds or len(set(brief.values())) != len(set(exact.values())) else brief


def spelled_out(settings: Settings) -> str:
    """`key=value`, as it would be typed."""
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in settings.items()}
    return ", ".join(f"{key}={text}" for key, text in texts.items())


def titles(metrics: Iterable[str]) -> str:
    return ", ".join(map(metric_title, metrics))


def one_line(text: str) -> str:
    """Without line breaks, or characters that would steer a terminal."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def unique(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def varying(settings: Sequence[Settings]) -> list[str]:
    """The keys that do not have one value throughout."""
    keys = unique(key for one in settings for key in one)
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


def only(settings: Settings, keys: Iterable[str]) -> Settings:
    return {key: settings[key] for key in keys if key in settings}
