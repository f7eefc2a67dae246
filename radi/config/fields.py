"""How a config key is declared: its default, its meaning and the values it takes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import field
from typing import Any


def key(
    default: Any,
    meaning: str,
    *,
    choices: Sequence[str] = (),
    minimum: float | None = None,
    maximum: float | None = None,
    may_change: bool = False,
) -> Any:
    """Declare a key. `may_change` marks one that can differ when a run is resumed."""
    metadata = {
        "meaning": meaning,
        "choices": tuple(choices),
        "minimum": minimum,
        "maximum": maximum,
        "may_change": may_change,
    }
    if isinstance(default, list):
        return field(default_factory=lambda: copy.copy(default), metadata=metadata)
    return field(default=default, metadata=metadata)
