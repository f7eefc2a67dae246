"""Sources and targets, a row at a time, from tables and from parallel text."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from radi.data import delimited
from radi.data.cells import (
    as_index,
    as_list,
    column_key,
    columns_by_role,
    first_present,
    given_concepts,
    id_of,
    is_missing,
    only_present,
    parse_concepts,
)
from radi.data.constraints import NAMES, read_constraints
from radi.data.files import Rows, ending, is_json, read_json_rows, read_parquet_rows
from radi.data.records import Example
from radi.errors import RadiError
from radi.reading import read_lines, read_start

_CONCEPT_COLUMNS = ("concepts", "concept_set", "concept", "keywords")
_INPUT_COLUMNS = (
    *_CONCEPT_COLUMNS,
    *("source", "src", "input", "inputs", "prompt", "question", "mr", "meaning_representation"),
)
SOURCE_COLUMNS = (*_INPUT_COLUMNS, "instruction")
_TARGET_COLUMNS = (
    *("references", "scene", "targets", "outputs", "answers", "sentences"),
    *("target", "reference", "tgt", "output", "completion", "response", "answer", "sentence"),
    *("ref", "human_reference"),
)
_NUMBERED_TARGET = re.compile(r"(?:reference|ref|target)_?\d+")
_INDEX_COLUMN = "concept_set_idx"


class Pair(NamedTuple):
    """A row of an input file. Rows with one `group` make one example.

    Without a group, a row joins the one above if its source is the same, unless it is `whole`.
    """

    location: str
    example: Example
    group: str | None = None
    whole: bool = False
    columns: Mapping[str, str] = {}
    """By role."""


@dataclass(frozen=True)
class Columns:
    """The user's names for the two columns; None stands for the usual names."""

    source: str | None = None
    target: str | None = None
    needs_target: bool = False
    as_text: bool = False
    """Whether a source stays as it is written, even where it looks like concepts."""

    @cached_property
    def may_hold_lists(self) -> set[str]:
        """The columns in which a printed list is a list."""
        targets = {*_TARGET_COLUMNS, column_key(self.target or "")}
        targets.discard(column_key(self.source or ""))
        return targets if self.as_text else {*targets, *_CONCEPT_COLUMNS}

    def find(self, keys: Collection[str]) -> tuple[str | None, str | None]:
        source = first_present([column_key(self.source)] if self.source else SOURCE_COLUMNS, keys)
        targets = [column_key(self.target)] if self.target else (*_TARGET_COLUMNS, *_numbered(keys))
        return source, first_present(targets, set(keys) - {source})

    def of_row(self, row: dict[str, Any], location: str) -> tuple[list[str], list[str]]:
        """The columns that make up a row's source, and those with its references."""
        source, target = self.find(row)
        sources, targets = [source] if source else [], [target] if target else []
        if source and not self.source:
            usual = [name for name in _INPUT_COLUMNS if not (self.target and name == target)]
            source = only_present(usual, row, location, "source", "data.source_column")
            sources = [name for name in ("instruction", source) if name and name in row]
        if target and not self.target:
            usual = [name for name in _TARGET_COLUMNS if name not in sources]
            target = only_present(usual, row, location, "target", "data.target_column")
            targets = [*filter(None, [target]), *_numbered(row)]
        return sources, targets


def read_table(path: Path, columns: Columns) -> Iterator[Pair]:
    unit, rows = _rows(path, columns)
    for number, row in rows:
        location = f"{path}, {unit} {number}"
        if not isinstance(row, dict):
            raise RadiError(f'{location}: expected an object with "concepts" and "references"')
        yield _pair({column_key(key): value for key, value in row.items()}, columns, location)


def read_parallel(
    source: Path, target: Path | None, index: Path | None, concepts: bool
) -> Iterator[Pair]:
    files = [file for file in (source, target, index) if file]
    contents = [_without_trailing_blanks(file) for file in files]
    for file, lines in zip(files, contents, strict=True):
        if len(lines) != len(contents[0]) and (lines or file != target):
            raise RadiError(
                f"{source} has {len(contents[0]):,} lines but {file} has {len(lines):,}; "
                "parallel files need a line for each line"
            )
    for number, row in enumerate(zip_longest(*contents, fillvalue=""), 1):
        if any(map(str.strip, row)):
            location = f"{source}, line {number}"
            asked = Example(parse_concepts(row[0])) if concepts else Example(text=row[0].strip())
            example = _example(asked, row[1:2] if target else (), location)
            yield Pair(location, example, as_index(row[-1]) if index else None)


def _rows(path: Path, columns: Columns) -> Rows:
    if ending(path) == ".parquet":
        return read_parquet_rows(path)
    if is_json(path):
        return read_json_rows(path)
    return Rows("line", _delimited_rows(path, columns) if read_start(path) else ())


def _delimited_rows(path: Path, columns: Columns) -> Iterator[tuple[int, dict[str, Any]]]:
    line, delimiter, keys = _header(path, columns)
    for number, cells in delimited.read_cells(path, delimiter, after=line):
        delimited.check_width(cells, keys, path, number)
        if column_key(cells[0]) == keys[0] and list(map(column_key, cells)) == keys:
            continue  # The header again, where two files were joined.
        yield number, dict(zip_longest(keys, cells[: len(keys)], fillvalue=""))


def _header(path: Path, columns: Columns) -> tuple[int, str, list[str]]:
    header = delimited.find_header(path, lambda keys: all(columns.find(keys)))
    header = header or delimited.find_header(path, lambda keys: bool(columns.find(keys)[0]))
    if header is None:
        raise RadiError(
            f"{path} has no header with a column named {columns.source or 'source or concepts'} "
            f"(it starts with {read_start(path).splitlines()[0][:80]!r}); add one, or set "
            "data.source_column and data.target_column"
        )
    line, _, keys = header
    for key in columns.find(keys):
        if key and keys.count(key) > 1:
            raise RadiError(f"{path}, line {line}: two columns are named {key}; rename one")
    return header


def _pair(row: dict[str, Any], columns: Columns, location: str) -> Pair:
    listed = columns.may_hold_lists
    row = {k: as_list(v) if k in listed and isinstance(v, str) else v for k, v in row.items()}
    sources, targets = columns.of_row(row, location)
    if not sources or (not targets and columns.needs_target):
        role = "target" if sources else "source"
        usual = "target or references" if sources else "source or concepts"
        raise RadiError(
            f"{location}: no column named {getattr(columns, role) or usual}; "
            f"set data.{role}_column to one of: {', '.join(map(repr, row))[:200]}"
        )
    references = [text for name in targets for text in _texts(row[name], name, location)]
    source, is_list = sources[-1], isinstance(row[sources[-1]], list)
    if not columns.as_text and (is_list or source in _CONCEPT_COLUMNS):
        items = _texts(row[source], source, location)
        concepts = given_concepts(items) if is_list else parse_concepts(" ".join(items))
        example = _example(Example(concepts), references, location)
    else:
        text = " ".join(text for name in sources for text in _texts(row[name], name, location))
        example = _example(Example(text=text.strip()), references, location)
    whole = len(targets) > 1 or any(isinstance(row[name], list) for name in targets)
    others = {name: row[name] for name in NAMES if name in row and name not in sources + targets}
    asked = read_constraints(others, example.concepts, location)
    example = replace(example, id=id_of(row), constraints=asked)
    read = columns_by_role(row, sources, targets)
    return Pair(location, example, as_index(row.get(_INDEX_COLUMN)), whole, read)


def _numbered(keys: Collection[str]) -> list[str]:
    """Columns such as `reference2`."""
    return list(filter(_NUMBERED_TARGET.fullmatch, keys))


def _texts(value: Any, column: str | None, location: str) -> list[str]:
    values = value if isinstance(value, list) else [] if is_missing(value) else [value]
    if any(type(item) not in (str, int, float) or is_missing(item) for item in values):
        raise RadiError(f"{location}: {column} must be text or a list of texts")
    return [str(item) for item in values]


def _example(source: Example, targets: Sequence[str], location: str) -> Example:
    example = replace(source, references=tuple(target for target in targets if target.strip()))
    if not example.query:
        raise RadiError(f"{location}: the source is empty; fill it in or delete the row")
    return example


def _without_trailing_blanks(path: Path) -> list[str]:
    lines = list(read_lines(path))
    while lines and not lines[-1].strip():
        lines.pop()
    return lines
