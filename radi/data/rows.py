"""The rows of a user's table, whatever its format, and the rule that chooses among its columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from radi.data.cells import PASSAGE_COLUMNS, column_key, first_present, is_missing
from radi.data.delimited import DELIMITED, Header, check_width, find_header, read_cells
from radi.data.files import NOT_TEXT, check_format, ending, has_records, is_json, read_records
from radi.errors import AmbiguousColumnsError, RadiError
from radi.reading import MAX_TEXT


class Row(NamedTuple):
    location: str
    """For a message, as in "dev.csv, line 3"."""
    fields: dict[str, Any]
    """By `column_key`. A JSON value that is no object has none."""
    value: Any
    """As the file has it: a JSON value, or the cells of a line."""
    printed: bool = False
    """Whether it is from CSV or TSV, where a list or a number is text too."""


def rows(
    path: Path, *roles: Sequence[str], limit: int = MAX_TEXT, keep_blank: bool = False
) -> Iterator[Row] | None:
    """Stream JSON, JSON Lines, Parquet, or the rows below a header. None if text has no header.

    Each of `roles` lists the names that a column may have. The header is the line with a column
    for each role, or else for the first. `limit` is the size of a JSON file that is read whole.
    With `keep_blank`, every line of a single column is a row, whatever it holds.
    """
    check_format(path)
    if has_records(path):
        return _record_rows(path, limit)
    header = _header(path, *roles)
    if header is None and len(roles) > 1:
        header = _header(path, roles[0])
    return _table_rows(path, header, keep_blank) if header else None


def is_plain_text(path: Path) -> bool:
    """Whether neither its name nor its start makes it a table."""
    return ending(path) not in (*DELIMITED, *NOT_TEXT) and not is_json(path)


def choose_column(
    names: Iterable[str], fields: Mapping[str, Any], location: str, role: str, key: str
) -> str | None:
    """The one of the columns `names` that holds a row's `role`. `key` chooses among several.

    An empty column gives way, and so does one that repeats an earlier one or items of it, as
    GEM's `target` does beside `references`. A part of a source, though, is another source.
    """
    present = [name for name in names if name in fields]
    if len(present) < 2:
        return present[0] if present else None
    filled = [name for name in present if _items(fields[name])]
    for other in filled[1:]:
        first, items = _items(fields[filled[0]]), _items(fields[other])
        repeats = items == first if role == "source" else all(item in first for item in items)
        if not repeats:
            raise AmbiguousColumnsError(
                f"{location}: {filled[0]} and {other} could each be the {role}; set {key} to one"
            )
    return (filled or present)[0]


def columns_by_role(
    fields: Mapping[str, Any], sources: Sequence[str], targets: Sequence[str]
) -> dict[str, str]:
    """What was read of a row, and the passages that it has beside that."""
    read = (*sources, *targets)
    passages = [name for name in PASSAGE_COLUMNS if fields.get(name) and name not in read]
    roles = {"source": sources, "target": targets, "passages": passages[:1]}
    return {role: " and ".join(names) for role, names in roles.items() if names}


def _record_rows(path: Path, limit: int) -> Iterator[Row]:
    for _, location, value in read_records(path, limit):
        fields = value if isinstance(value, dict) else {}
        yield Row(location, {column_key(key): fields[key] for key in fields}, value)


def _header(path: Path, *roles: Sequence[str]) -> Header | None:
    """The line with a column for each of `roles`."""

    def columns(keys: Sequence[str]) -> set[str]:
        return set(filter(None, (first_present(names, keys) for names in roles)))

    header = find_header(path, lambda keys: len(columns(keys)) == len(roles))
    if header is None:
        return None
    for name in chain(*roles):
        if header.keys.count(name) > 1:
            raise RadiError(f"{path}, line {header.line}: two columns are named {name}; rename one")
    return header


def _table_rows(path: Path, header: Header, keep_blank: bool) -> Iterator[Row]:
    line, delimiter, keys = header
    keep_all = keep_blank and len(keys) == 1
    for number, cells in read_cells(path, delimiter, line, keep_all):
        check_width(cells, keys, path, number)
        # Where files were joined, the header comes again.
        if keep_all or column_key(cells[0]) != keys[0] or list(map(column_key, cells)) != keys:
            fields = dict(zip_longest(keys, cells[: len(keys)], fillvalue=""))
            yield Row(f"{path}, line {number}", fields, cells, printed=True)


def _items(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if is_missing(value) or value == "" else [value]
