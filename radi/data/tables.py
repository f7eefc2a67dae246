"""Rows from JSON, JSON Lines and Parquet files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from radi.data.files import ending, parse_json, read_json_lines, read_start, read_text
from radi.errors import RadiError, first_line

JSON = (".json", ".jsonl", ".ndjson")

_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_ONE_DOCUMENT = re.compile(r"\[|\{[ \t]*[\r\n]")


class Rows(NamedTuple):
    """Values numbered from 1, and the word for such a number in a message."""

    unit: str
    numbered: Iterable[tuple[int, Any]]


def is_json(path: Path) -> bool:
    return ending(path) in JSON or bool(_JSON_START.match(read_start(path)))


def read_json_rows(path: Path) -> Rows:
    """The lines of JSON Lines, or the entries of one JSON array."""
    if not _ONE_DOCUMENT.match(read_start(path)):
        return Rows("line", read_json_lines(path))
    value = parse_json(read_text(path), path)
    return Rows("entry", enumerate(value if isinstance(value, list) else [value], 1))


def read_parquet_rows(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            return Rows("row", enumerate(file.read().to_pylist(), 1))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise RadiError(
            f"{path} is truncated or not Parquet ({first_line(error)}); get it again"
        ) from None
