"""The schema as a flat list of dotted keys."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from typing import Any, NamedTuple, get_type_hints

from radi.config.schema import Config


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
