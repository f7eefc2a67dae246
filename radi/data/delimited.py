"""CSV and TSV as spreadsheets and scripts write them."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from radi.console import notice
from radi.data.cells import column_key
from radi.data.files import ending
from radi.errors import RadiError
from radi.reading import MAX_LINE, read_lines

DELIMITED = (".csv", ".tsv")

_LINES_ABOVE_HEADER = 20
_LONGEST_NAME = 40
_LINES_IN_A_TSV_CELL = 100
_notice_once = cache(notice)


def find_header(
    path: Path, is_header: Callable[[Sequence[str]], bool]
) -> tuple[int, str, list[str]] | None:
    """The line number, delimiter and column keys of the header, which may follow a title."""
    delimiters = ",;\t|" if ending(path) == ".csv" else "\t,;|"
    for number, line in enumerate(islice(read_lines(path), _LINES_ABOVE_HEADER), 1):
        for delimiter in "\t" if "\t" in line else sorted(delimiters, key=line.count, reverse=True):
            keys = [column_key(cell.strip(' "')) for cell in line.split(delimiter)]
            if is_header(keys) and (number == 1 or all(map(_could_be_a_name, keys))):
                return number, delimiter, keys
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
    lines = _Lines(text)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=padded)
    number = after + 1
    while True:
        lines.start_row(_LINES_IN_A_TSV_CELL if delimiter == "\t" else MAX_LINE)
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if "field limit" in str(error):
                raise RadiError(
                    f"{path}, line {number}: a cell is over {MAX_LINE:,} characters long; "
                    "close its quotation mark"
                ) from None
            if delimiter != "\t":
                raise RadiError(
                    f"{path}, line {number}: broken quoting ({error}); put the cell in "
                    "quotation marks and double those inside it"
                ) from None
            cells = lines.keep_first().split("\t")
        if cells is None:
            return
        if delimiter == "\t" and len(lines.row) > 1 and any("\t" in cell for cell in cells):
            cells = lines.keep_first().split("\t")
        if keep_blank or any(map(str.strip, cells)):
            yield number, cells
        number += len(lines.row)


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


class _Lines:
    """Lines for a CSV reader, which can be taken back.

    TSV comes with and without CSV quoting. A quotation mark that does not close properly, or
    that swallows further rows, was only text, and its line is then a row by itself.
    """

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._returned: list[str] = []
        self._most = 0
        self.row: list[str] = []

    def start_row(self, most_lines: int) -> None:
        self.row, self._most = [], most_lines

    def keep_first(self) -> str:
        self._returned += self.row[:0:-1]
        del self.row[1:]
        return self.row[0]

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        if len(self.row) >= self._most:
            raise StopIteration
        line = self._returned.pop() if self._returned else next(self._lines).replace("\r", " ")
        self.row.append(line)
        return line + "\n"
