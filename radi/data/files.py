"""Users' JSON, JSON Lines and Parquet files as values, and the endings that tell a format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from radi.data.cells import column_key
from radi.errors import RadiError, first_line
from radi.reading import MAX_TEXT, read_lines, read_start, read_text

MAX_NESTING = 100
"""Levels of JSON lists and objects."""
MAX_DATA_SET = 1_000_000_000
"""Characters in a `.json` of questions or documents, as published ones are single large files."""
JSON = (".json", ".jsonl", ".ndjson")
NOT_TEXT = (".parquet", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".xlsx", ".pdf", ".docx")

_TRAILING_COMMA = re.compile(r",\s*(?:[\]}]|$)")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_ONE_DOCUMENT = re.compile(r"\[|\{[ \t]*[\r\n]")

_Numbered = tuple[str, Iterable[tuple[int, Any]]]
"""Values numbered from 1, after the word for such a number in a message."""


def ending(path: Path) -> str:
    """The lower-case ending that tells a file's format: `.tsv` for `Corpus.TSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_format(path: Path) -> None:
    if ending(path) in NOT_TEXT and ending(path) != ".parquet":
        raise RadiError(f"{path} is in no format that radi reads; save it as text, CSV or JSON")


def is_json(path: Path) -> bool:
    return ending(path) in JSON or bool(_JSON_START.match(read_start(path)))


def has_records(path: Path) -> bool:
    return ending(path) == ".parquet" or is_json(path)


def read_records(path: Path, limit: int = MAX_DATA_SET) -> Iterator[tuple[int, str, Any]]:
    """Stream (number from 1, location for a message, value) from JSON, JSON Lines or Parquet."""
    unit, values = (
        _parquet_rows(path) if ending(path) == ".parquet" else read_json_rows(path, limit)
    )
    place = f"{path}, {unit} "
    return ((number, f"{place}{number}", value) for number, value in values)


def fields_of(value: Any) -> dict[str, Any]:
    """An object's fields by `column_key`, less the null ones. Anything else has none."""
    if not isinstance(value, dict):
        return {}
    return {column_key(key): cell for key, cell in value.items() if cell is not None}


def read_json_rows(path: Path, limit: int = MAX_TEXT) -> _Numbered:
    """The lines of JSON Lines, or the entries of one document of at most `limit` characters."""
    if not _is_one_document(path, limit):
        return "line", read_json_lines(path)
    value = parse_json(read_text(path, limit), path)
    return "entry", enumerate(value if isinstance(value, list) else [value], 1)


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


def _is_one_document(path: Path, limit: int) -> bool:
    start = read_start(path)
    if _ONE_DOCUMENT.match(start):
        return True
    if ending(path) != ".json" or not start.startswith("{"):
        return False
    # JSON Lines are often named .json too.
    lines = list(islice(filter(None, map(str.strip, read_lines(path, limit))), 2))
    return len(lines) < 2 or not lines[0].endswith("}") or lines[1].startswith((",", "]", "}"))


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


def _parquet_rows(path: Path) -> _Numbered:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            return "row", enumerate(file.read().to_pylist(), 1)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise RadiError(
            f"{path} is truncated or not Parquet ({first_line(error)}); get it again"
        ) from None
