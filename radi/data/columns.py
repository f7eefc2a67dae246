"""Column names, whatever their letter case and spacing."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from functools import lru_cache


@lru_cache(maxsize=256)
def column_key(name: str) -> str:
    """`concept_set` for `Concept Set`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def first_present(names: Iterable[str], keys: Container[str]) -> str | None:
    for name in names:
        if name in keys:
            return name
    return None
