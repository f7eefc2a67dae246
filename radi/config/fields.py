"""How a config key is declared: its default, its meaning and the values it takes."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


def key(
    default: Any,
    meaning: str,
    *,
    choices: Iterable[str] = (),
    minimum: float | None = None,
    maximum: float | None = None,
    may_change: bool = False,
) -> Any:
    """Declare a key. `may_change` marks one that can differ when a run is resumed."""
    metadata = {
        "meaning": meaning,
        "choices": choices,
        "minimum": minimum,
        "maximum": maximum,
        "may_change": may_change,
    }
    if isinstance(default, list):
        return field(default_factory=lambda: copy.copy(default), metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass
class Extensible:
    """A section in which plugins have keys. Only the values that are not their default are kept."""

    options: dict[str, dict[str, Any]] = field(default_factory=dict, kw_only=True)
