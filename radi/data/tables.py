"""Rows with named columns, from CSV, TSV, JSON, JSON Lines and Parquet files."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from radi.data.files import MAX_LINE, ending, parse_json, read_json_lines, read_lines, read_text
from radi.errors import RadiError, first_line

DELIMITED = (".csv", ".tsv")
JSON_LINES = (".jsonl", ".ndjson")
TABLES = (*DELIMITED, *JSON_LINES, ".json", ".parquet")

IsHeader = Callable[[Sequence[str]], bool]
Row = dict[str, Any]

_LINES_ABOVE_HEADER = 20


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """A column's name without regard to letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def first_present(names: Iterable[str], columns: Iterable[str]) -> str | None:
    present = set(columns)
    return next((name for name in names if name in present), None)


def read_json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """(place, value) for each line of JSON Lines, or each entry of one JSON array."""
    if not is_json_array(path):
        for number, value in read_json_lines(path):
            yield f"line {number}", value
        return
    for number, value in enumerate(parse_json(read_text(path), path), 1):
        yield f"entry {number}", value


def is_json_array(path: Path) -> bool:
    return opening(path).startswith("[")


def opening(path: Path) -> str:
    """The first line that is not blank."""
    return next((line.strip() for line in read_lines(path) if line.strip()), "")


def read_parquet_rows(path: Path) -> Iterator[tuple[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.ParquetFile(path).read().to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise RadiError(
            f"{path} is truncated or not Parquet ({first_line(error)}); get it again"
        ) from None
    for number, row in enumerate(rows, 1):
        yield f"row {number}", row


def find_header(path: Path, is_header: IsHeader) -> tuple[int, str, list[str]] | None:
    """The line number, delimiter and column keys of the header, which may follow a title."""
    delimiters = "\t,;|" if ending(path) != ".csv" else ",;\t|"
    for number, line in enumerate(islice(read_lines(path), _LINES_ABOVE_HEADER), 1):
        splits = [
            (mark, [column_key(c.strip(' "')) for c in line.split(mark)]) for mark in delimiters
        ]
        for delimiter, names in sorted(splits, key=lambda split: -len(split[1])):
            if is_header(names):
                return number, delimiter, names
    return None


def read_cells(path: Path, delimiter: str, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Stream (line number, cells) for the rows below line `after` that are not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines = islice(enumerate(read_lines(path), 1), after, None)
    for number, line in lines:
        if '"' not in line:
            cells = line.split(delimiter)
        else:
            cells = _quoted_row(line, lines, delimiter, f"{path}, line {number}")
        if any(map(str.strip, cells)):
            yield number, cells


def _quoted_row(
    line: str, later: Iterator[tuple[int, str]], delimiter: str, place: str
) -> list[str]:
    """Read one row with CSV quoting, taking further lines while a quotation is open."""
    pieces = (text.replace("\r", " ") + "\n" for text in chain([line], (t for _, t in later)))
    reader = csv.reader(pieces, delimiter=delimiter, strict=True)
    try:
        return next(reader)
    except csv.Error as error:
        if delimiter == "\t" and reader.line_num == 1:
            return line.split(delimiter)  # Plain TSV, where a quotation mark is only text.
        raise RadiError(
            f"{place}: broken quoting ({error}); put the cell in quotation marks "
            "and double those inside it"
        ) from None


def check_width(cells: Sequence[str], width: int, path: Path, number: int) -> None:
    if len(cells) > width and any(map(str.strip, cells[width:])):
        raise RadiError(
            f"{path}, line {number}: {len(cells)} cells where {width} are expected; "
            "put a cell that holds the delimiter in quotation marks"
        )


def looks_like_json(path: Path) -> bool:
    return ending(path) in (*JSON_LINES, ".json") or opening(path).startswith(('{"', "[{"))
