"""Sources and targets, a row at a time, from tables and from parallel text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from radi.data.cells import (
    as_index,
    as_list,
    column_key,
    given_concepts,
    id_of,
    is_missing,
    parse_concepts,
)
from radi.data.constraints import NAMES, read_constraints
from radi.data.records import Example
from radi.data.rows import Row, choose_column, columns_by_role, rows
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
_NUMBERED_IN_A_HEADER = tuple(
    f"{name}{mark}{number}"
    for name, mark, number in product(("reference", "ref", "target"), ("", "_"), range(100))
)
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

    @property
    def roles(self) -> tuple[Sequence[str], Sequence[str]]:
        """The names by which a header is known."""
        return (
            [column_key(self.source)] if self.source else SOURCE_COLUMNS,
            [column_key(self.target)]
            if self.target
            else (*_TARGET_COLUMNS, *_NUMBERED_IN_A_HEADER),
        )

    def sources_in(self, row: dict[str, Any], location: str) -> list[str]:
        """The columns that make up a row's source."""
        if self.source:
            return [name for name in [column_key(self.source)] if name in row]
        usual = [name for name in _INPUT_COLUMNS if name != column_key(self.target or "")]
        source = choose_column(usual, row, location, "source", "data.source_column")
        return [name for name in ("instruction", source) if name and name in row]

    def targets_in(self, row: dict[str, Any], location: str, sources: list[str]) -> list[str]:
        """The columns with a row's references."""
        if self.target:
            name = column_key(self.target)
            return [name] if name in row and name not in sources[-1:] else []
        usual = [name for name in _TARGET_COLUMNS if name not in sources]
        target = choose_column(usual, row, location, "target", "data.target_column")
        numbered = [name for name in row if _NUMBERED_TARGET.fullmatch(name)]
        return [name for name in (target, *numbered) if name and name not in sources]


def read_table(path: Path, columns: Columns) -> Iterator[Pair]:
    table = rows(path, *columns.roles)
    if table is None and read_start(path):
        raise RadiError(
            f"{path} has no header with a column named {columns.source or 'source or concepts'} "
            f"(it starts with {read_start(path).splitlines()[0][:80]!r}); add one, or set "
            "data.source_column and data.target_column"
        )
    return (_pair(row, columns) for row in table or ())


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
            given = Example(parse_concepts(row[0])) if concepts else Example(text=row[0].strip())
            example = _example(given, row[1:2] if target else (), location)
            yield Pair(location, example, as_index(row[-1]) if index else None)


def _pair(given: Row, columns: Columns) -> Pair:
    row, location = dict(given.fields), given.location
    if not (given.printed or isinstance(given.value, dict)):
        raise RadiError(f'{location}: expected an object with "concepts" and "references"')
    for name in columns.may_hold_lists.intersection(row):
        if isinstance(row[name], str):
            row[name] = as_list(row[name])
    sources = columns.sources_in(row, location)
    targets = columns.targets_in(row, location, sources)
    if not sources or (not targets and columns.needs_target):
        role = "target" if sources else "source"
        usual = "target or references" if sources else "source or concepts"
        raise RadiError(
            f"{location}: no column named {getattr(columns, role) or usual}; "
            f"set data.{role}_column to one of: {', '.join(map(repr, row))[:200]}"
        )
    references = [text for name in targets for text in _texts(row[name], name, location)]
    example = _example(_source(row, sources, columns.as_text, location), references, location)
    whole = len(targets) > 1 or any(isinstance(row[name], list) for name in targets)
    others = {name: row[name] for name in NAMES if name in row and name not in sources + targets}
    constraints = read_constraints(others, example.concepts, location)
    example = replace(example, id=id_of(row), constraints=constraints)
    read = columns_by_role(row, sources, targets)
    return Pair(location, example, as_index(row.get(_INDEX_COLUMN)), whole, read)


def _source(row: dict[str, Any], names: Sequence[str], as_text: bool, location: str) -> Example:
    """A list, or a column named for concepts, is a concept set. Any other source is free text."""
    last = names[-1]
    if not as_text and isinstance(row[last], list):
        return Example(given_concepts(_texts(row[last], last, location)))
    if not as_text and last in _CONCEPT_COLUMNS:
        return Example(parse_concepts(" ".join(_texts(row[last], last, location))))
    texts = (text for name in names for text in _texts(row[name], name, location))
    return Example(text=" ".join(texts).strip())


def _texts(value: Any, column: str, location: str) -> list[str]:
    if is_missing(value):
        return []
    values = value if isinstance(value, list) else [value]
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
