"""The schema as a flat list of dotted keys, and those that name a path."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

from radi.config.bundled import SAMPLE_NAME
from radi.config.schema import Config

PATH_KEYS = (
    *("retrieval.encoder", "retrieval.query_encoder", "retrieval.reranker"),
    *("data.path", "data.train_path", "retrieval.corpus", "retrieval.index"),
    *("train.init", "model.pretrained", "model.genie.pretrained"),
)


class Key(NamedTuple):
    type: Any
    default: Any
    meaning: str
    choices: tuple[str, ...]
    minimum: float | None
    maximum: float | None
    may_change: bool


@cache
def all_keys() -> dict[str, Key]:
    return dict(_walk(Config(), ""))


def value_of(config: Config, name: str) -> Any:
    return reduce(getattr, name.split("."), config)


def flatten(settings: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    flat = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _walk(section: Any, prefix: str) -> Iterator[tuple[str, Key]]:
    types = get_type_hints(type(section))
    for field in dataclasses.fields(section):
        value = getattr(section, field.name)
        if dataclasses.is_dataclass(value):
            yield from _walk(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, Key(types[field.name], value, **field.metadata)


def with_absolute_paths(config: Config) -> Config:
    """So that the stored config works from any folder. Hub names and `sample` stay as they are."""
    config = copy.deepcopy(config)
    for name in PATH_KEYS:
        if value := value_of(config, name):
            section, _, key = name.rpartition(".")
            whole = list(map(absolute, value)) if isinstance(value, list) else absolute(value)
            setattr(value_of(config, section), key, whole)
    return config


def absolute(path: str) -> str:
    place = Path(path).expanduser()
    return str(place.resolve()) if path != SAMPLE_NAME and place.exists() else path
