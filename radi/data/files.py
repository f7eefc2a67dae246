"""Users' JSON, JSON Lines and Parquet files as rows, and the endings that tell a format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from radi.data.cells import column_key
from radi.errors import RadiError, first_line
from radi.reading import MAX_LINE as MAX_LINE
from radi.reading import MAX_TEXT as MAX_TEXT
from radi.reading import read_lines as read_lines
from radi.reading import read_start as read_start
from radi.reading import read_text as read_text

MAX_NESTING = 100
"""Levels of JSON lists and objects."""
NOT_TEXT = (".parquet", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".xlsx", ".pdf", ".docx")

_TRAILING_COMMA = re.compile(r",\s*(?:[\]}]|$)")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
JSON = (".json", ".jsonl", ".ndjson")

_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_ONE_DOCUMENT = re.compile(r"\[|\{[ \t]*[\r\n]")
_LARGEST_FILE = 1_000_000_000
_OBJECTS_ON_LINES = re.compile(r"\s*\{[^\n]*\}[ \t\r]*\n\s*\{")


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Stream (line number from 1, value) for every line that is not blank."""
    for number, line in enumerate(read_lines(path), 1):
        if line and not line.isspace():
            yield number, parse_json(line, path, number)


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    """The value of `text`, which starts at `line` of `path`."""
    try:
        value = json.loads(text, strict=False)
        too_deep = text.count("[") + text.count("{") > MAX_NESTING and _is_too_deep(value)
        if "\\u" in text and _ESCAPED_SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        too_deep = True
    except json.JSONDecodeError as error:
        location = f"{path}, line {line + error.lineno - 1}, column {error.colno}"
        raise RadiError(f"{location}: not valid JSON {_json_problem(error)}") from None
    except ValueError as error:
        raise RadiError(f"{path}, line {line}: unusable JSON ({first_line(error)})") from None
    if too_deep:
        raise RadiError(f"{path}, line {line}: JSON nested over {MAX_NESTING} deep; flatten it")
    return value


def ending(path: Path) -> str:
    """The lower-case ending that tells a file's format: `.tsv` for `Corpus.TSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            inner
            for outer in level
            if isinstance(outer, list | dict)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
    return any(isinstance(inner, list | dict) for inner in level)


def _json_problem(error: json.JSONDecodeError) -> str:
    """The cause and remedy, in the words of the mistakes that people make."""
    text, at = error.doc, error.pos
    before, rest = text[max(at - 200, 0) : at].rstrip(), text[at : at + 200].lstrip()
    if not rest or error.msg.startswith("Unterminated string"):
        return "(it breaks off); if the file is truncated, copy it again"
    if rest.startswith("```"):
        return "(a Markdown fence); delete that line"
    if rest.startswith(("#", "//", "/*")):
        return "(a comment); delete it"
    # Python points at the comma or at what follows it, depending on the version.
    if _TRAILING_COMMA.match(rest) or _TRAILING_COMMA.match(before[-1:] + rest):
        return "(a trailing comma); delete it"
    return f"({error.msg}, at {rest[:20]!r}); correct it"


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


def read_records(file: Path) -> Iterator[tuple[int, str, Any]]:
    """Stream (number from 1, location for a message, value) from JSON, JSON Lines or Parquet."""
    unit, rows = _rows(file)
    return ((number, f"{file}, {unit} {number}", value) for number, value in rows)


def has_records(file: Path) -> bool:
    return ending(file) == ".parquet" or is_json(file)


def fields_of(value: Any) -> dict[str, Any]:
    """An object's fields by `column_key`, less the null ones. Anything else has none."""
    if not isinstance(value, dict):
        return {}
    return {column_key(key): cell for key, cell in value.items() if cell is not None}


def _rows(file: Path) -> Rows:
    if ending(file) == ".parquet":
        return read_parquet_rows(file)
    start = read_start(file)
    if ending(file) != ".json" or not start or _OBJECTS_ON_LINES.match(start):
        return read_json_rows(file)
    text = read_text(file, _LARGEST_FILE)
    if _OBJECTS_ON_LINES.match(text):
        return read_json_rows(file)
    value = parse_json(text, file)
    return Rows("entry", enumerate(value if isinstance(value, list) else [value], 1))
