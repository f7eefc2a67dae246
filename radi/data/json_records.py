"""The records of data sets whose publishers put hundreds of megabytes on one line of JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radi.data import tables
from radi.data.columns import column_key
from radi.data.files import ending, parse_json, read_start, read_text

_LARGEST_FILE = 1_000_000_000
_OBJECTS_ON_LINES = re.compile(r"\s*\{[^\n]*\}[ \t\r]*\n\s*\{")


def read_records(file: Path) -> Iterator[tuple[int, str, Any]]:
    """Stream (number from 1, place for a message, value) from JSON, JSON Lines or Parquet."""
    unit, rows = _rows(file)
    return ((number, f"{file}, {unit} {number}", value) for number, value in rows)


def has_records(file: Path) -> bool:
    return ending(file) == ".parquet" or tables.is_json(file)


def fields_of(value: Any) -> dict[str, Any]:
    """An object's fields by `column_key`, less the null ones. Anything else has none."""
    if not isinstance(value, dict):
        return {}
    return {column_key(key): cell for key, cell in value.items() if cell is not None}


def _rows(file: Path) -> tables.Rows:
    if ending(file) == ".parquet":
        return tables.read_parquet_rows(file)
    start = read_start(file)
    if ending(file) != ".json" or not start or _OBJECTS_ON_LINES.match(start):
        return tables.read_json_rows(file)
    text = read_text(file, _LARGEST_FILE)
    if _OBJECTS_ON_LINES.match(text):
        return tables.read_json_rows(file)
    value = parse_json(text, file)
    return tables.Rows("entry", enumerate(value if isinstance(value, list) else [value], 1))
