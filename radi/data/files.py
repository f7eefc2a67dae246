"""Users' files as text and as JSON, and the endings that tell their format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
        place = f"{path}, line {line + error.lineno - 1}, column {error.colno}"
        raise RadiError(f"{place}: not valid JSON {_json_problem(error)}") from None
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
