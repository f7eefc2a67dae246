"""CSV and TSV as spreadsheets and scripts write them."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from radi.console import notice
from radi.data.cells import column_key
from radi.data.files import ending
from radi.errors import RadiError
from radi.reading import MAX_LINE, read_lines

DELIMITED = (".csv", ".tsv")

_LINES_ABOVE_HEADER = 20
_LONGEST_NAME = 40
_LINES_IN_A_TSV_CELL = 100
_CELL_TOO_LONG = "field limit"
_notice_once = cache(notice)


class Header(NamedTuple):
    line: int
    """0 for a table without one, whose columns are known by their positions."""
    delimiter: str
    keys: list[str]


def find_header(path: Path, is_header: Callable[[Sequence[str]], bool]) -> Header | None:
    """It may follow a title."""
    delimiters = ",;\t|" if ending(path) == ".csv" else "\t,;|"
    for number, line in enumerate(islice(read_lines(path), _LINES_ABOVE_HEADER), 1):
        for delimiter in "\t" if "\t" in line else sorted(delimiters, key=line.count, reverse=True):
            keys = [column_key(cell.strip(' "')) for cell in line.split(delimiter)]
            if is_header(keys) and (number == 1 or all(map(_could_be_a_name, keys))):
                return Header(number, delimiter, keys)
    return None


def read_cells(
    path: Path, delimiter: str, after: int = 0, keep_blank: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Stream (line number, cells) for the rows below line `after`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    text = read_lines(path)
    above = list(islice(text, after))
    _mention_rows_above(path, above, delimiter)
    # Spaces belong to a cell, unless the header also has one after each delimiter.
    padded = bool(above) and f"{delimiter} " in above[-1]
    reader = _RowReader(text, delimiter, padded)
    number = after + 1
    while True:
        try:
            cells, spanned = reader.next_row()
        except csv.Error as error:
            raise RadiError(f"{path}, line {number}: {_csv_problem(error)}") from None
        if not spanned:
            return
        if keep_blank or any(map(str.strip, cells)):
            yield number, cells
        number += spanned


def check_width(cells: Sequence[str], keys: Sequence[str], path: Path, number: int) -> None:
    """Refuse a row that reaches beyond the last named column."""
    width = max(at for at, key in enumerate(keys, 1) if key)
    if any(map(str.strip, cells[width:])):
        raise RadiError(
            f"{path}, line {number}: {len(cells)} cells where {width} are expected; "
            "put a cell that holds the delimiter in quotation marks"
        )


def _mention_rows_above(path: Path, lines: Sequence[str], delimiter: str) -> None:
    """`lines` end with the header. One that fills as many cells may be a row, and no title."""
    widths = [sum(bool(cell.strip(' "')) for cell in line.split(delimiter)) for line in lines]
    if any(width >= widths[-1] for width in widths[:-1]):
        if widths[-1] > 1 or sum(map(bool, widths)) > 2:
            raise RadiError(
                f"{path}: line {len(lines)} reads as the header, and the lines above it as rows; "
                "put the header first, or delete them"
            )
        _notice_once(f"{path}: line {len(lines)} is the header, so the title above it is left out.")


def _could_be_a_name(key: str) -> bool:
    return len(key) <= _LONGEST_NAME and not key.isdigit() and not key.endswith(".")


def _csv_problem(error: csv.Error) -> str:
    if _CELL_TOO_LONG in str(error):
        return f"a cell is over {MAX_LINE:,} characters long; close its quotation mark"
    return f"broken quoting ({error}); put the cell in quotation marks and double those inside it"


class _RowReader:
    """A CSV reader that can take back the lines that it was fed.

    TSV comes with and without CSV quoting. A quotation mark that does not close properly, or
    that swallows further rows, was only text, and its line is then a row by itself.
    """

    def __init__(self, lines: Iterator[str], delimiter: str, padded: bool) -> None:
        self._lines, self._is_tsv = lines, delimiter == "\t"
        self._csv = csv.reader(self, delimiter=delimiter, strict=True, skipinitialspace=padded)
        self._fed: list[str] = []
        self._taken_back: list[str] = []

    def next_row(self) -> tuple[list[str], int]:
        """Its cells, and the number of lines that it spans, which is 0 at the end of the file."""
        self._fed = []
        try:
            cells = next(self._csv, [])
        except csv.Error as error:
            if not self._is_tsv or _CELL_TOO_LONG in str(error):
                raise
            return self._first_line_alone()
        if len(self._fed) > 1 and self._is_tsv and any("\t" in cell for cell in cells):
            return self._first_line_alone()
        return cells, len(self._fed)

    def _first_line_alone(self) -> tuple[list[str], int]:
        self._taken_back += reversed(self._fed[1:])
        return self._fed[0].split("\t"), 1

    def __iter__(self) -> _RowReader:
        return self

    def __next__(self) -> str:
        if self._is_tsv and len(self._fed) >= _LINES_IN_A_TSV_CELL:
            raise StopIteration
        line = self._taken_back.pop() if self._taken_back else next(self._lines).replace("\r", " ")
        self._fed.append(line)
        return line + "\n"
