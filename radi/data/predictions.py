"""Reading any system's output, and matching it with the examples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from radi.console import notice
from radi.data import delimited
from radi.data.cells import (
    as_index,
    as_list,
    column_key,
    first_present,
    id_of,
    only_present,
    parse_concepts,
)
from radi.data.files import NOT_TEXT, ending, is_json, parse_json, read_json_rows
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.reading import read_lines, read_text
from radi.text.words import source_key

_COLUMNS = (
    *("prediction", "predictions", "pred", "hypothesis", "generated", "generated_text"),
    *("generation", "output"),
)
_AS_GIVEN = "as given"
_FIRST_LINE = "the first of each example's lines"


@dataclass(frozen=True)
class Predictions:
    """A sentence per example, and the passages behind each where the file has them."""

    sentences: list[str]
    passages: list[tuple[Passage, ...]]
    selection: str = _AS_GIVEN
    unfiltered: bool = False
    fallback: str = ""
    column: str = ""


class _Row(NamedTuple):
    sentence: str
    location: str = ""
    concepts: str = ""
    passages: tuple[Passage, ...] = ()
    unfiltered: bool = False
    fallback: str = ""
    blank: bool = False
    id: str = ""
    source: str = ""
    column: str = ""


def read_predictions(
    path: Path,
    examples: Sequence[Example],
    questions: bool = False,
    sources: Sequence[str] = (),
    by_source: bool = False,
    column: str | None = None,
) -> Predictions:
    """Read a line or row per example, or one per reference, of which the first counts.

    Rows with the examples' ids may come in any order. `questions` are checked against the rows'.
    With `by_source`, so may rows that have their example's source in one of the columns `sources`.
    """
    columns = [column_key(column)] if column else _COLUMNS
    rows = _without_spare_blanks(_read_rows(path, columns, sources), examples)
    found = (_by_source(path, rows, examples) if by_source else None) or _by_id(
        path, rows, examples
    )
    if sources and not found:
        _check_order(path, rows, examples)
    positions, selection = found or _positions(path, rows, examples)
    chosen = [rows[at] for at in positions]
    for row, example in zip(chosen, examples, strict=True):
        if not _same_concepts(row, example):
            raise RadiError(
                f"{row.location}: the concepts are '{row.concepts[:100]}', but the references at "
                f"this position are for '{example.query}'; use the same data in the same order"
            )
        if questions and row.source and example.text and row.source != example.text:
            raise RadiError(
                f"{row.location}: answers '{row.source[:60]}', but the question at this "
                f"position is '{example.text[:60]}'; use the same data in the same order"
            )
    return Predictions(
        [row.sentence for row in chosen],
        [row.passages for row in chosen],
        selection,
        unfiltered=any(row.unfiltered for row in rows),
        fallback=max((row.fallback for row in rows), default=""),
        column=chosen[0].column,
    )


def _read_rows(path: Path, columns: Sequence[str], sources: Sequence[str]) -> list[_Row]:
    if ending(path) in NOT_TEXT:
        raise RadiError(f"{path} is not a format for predictions; save it as text, CSV or JSON")
    if is_json(path):
        unit, values = read_json_rows(path)
        values = list(values)
        if len(values) == 1 and _is_answers_by_id(only := values[0][1], columns):
            return [_Row(text, f"{path}, id {key}", id=key) for key, text in only.items()]
        return [_json_row(f"{path}, {unit} {at}", value, columns, sources) for at, value in values]
    if ending(path) in delimited.DELIMITED:
        if header := delimited.find_header(path, lambda keys: bool(first_present(columns, keys))):
            return list(_table_rows(path, *header, columns, sources))
        mark = "\t" if ending(path) == ".tsv" else ","
        if any(mark in line or line.startswith('"') for line in read_lines(path)):
            raise RadiError(
                f"{path} has no header with a column named {columns[0]}; add one, "
                "or name the file .txt if each line is a sentence"
            )
    return [_Row(line, blank=not line.strip()) for line in read_lines(path)]


def _is_answers_by_id(value: Any, columns: Sequence[str]) -> bool:
    """The layout that SQuAD's scorer takes."""
    if not (isinstance(value, dict) and all(isinstance(text, str) for text in value.values())):
        return False
    return len(value) > 1 and not first_present((*columns, "id"), set(map(column_key, value)))


def _json_row(location: str, value: Any, columns: Sequence[str], sources: Sequence[str]) -> _Row:
    fields = value if isinstance(value, dict) else {columns[0]: value}
    row = {column_key(key): cell for key, cell in fields.items()}
    sentence = row.get(column := _column(row, columns, location))
    if not isinstance(sentence, str):
        raise RadiError(f'{location}: expected an object with the text under "{columns[0]}"')
    concepts, texts = row.get("concepts"), row.get("passages") or []
    return _Row(
        sentence,
        location,
        " ".join(map(str, concepts)) if isinstance(concepts, list) else "",
        _passages(location, texts),
        bool(row.get("unfiltered")),
        str(row.get("fallback_corpus") or ""),
        id=id_of(row),
        source=_source(row, sources or ("source", "question")),
        column=column if isinstance(value, dict) else "",
    )


def _table_rows(
    path: Path,
    line: int,
    delimiter: str,
    keys: list[str],
    columns: Sequence[str],
    sources: Sequence[str],
) -> Iterator[_Row]:
    column = first_present(columns, keys) or ""
    if keys.count(column) > 1:
        raise RadiError(f"{path}, line {line}: two columns are named {column}; rename one")
    # With one column, a blank row is an empty prediction.
    for number, cells in delimited.read_cells(path, delimiter, line, keep_blank=len(keys) == 1):
        delimited.check_width(cells, keys, path, number)
        row, location = dict(zip(keys, cells, strict=False)), f"{path}, line {number}"
        yield _Row(
            row.get(_column(row, columns, location), ""),
            location,
            row.get("concepts", ""),
            _passages(location, as_list(row.get("passages", "").strip()) or []),
            row.get("unfiltered", "").strip().lower() in ("true", "1", "1.0"),
            row.get("fallback_corpus", "").strip(),
            blank=not any(map(str.strip, cells)),
            id=id_of(row),
            source=_source(row, sources),
            column=column,
        )


def _column(row: dict[str, Any], columns: Sequence[str], location: str) -> str:
    """An empty prediction is one too, so it must not give way to a column of gold text."""
    marked = {name: [row[name]] for name in columns if name in row}
    return only_present(columns, marked, location, "prediction", "eval.prediction_column") or ""


def _source(row: dict[str, Any], columns: Sequence[str]) -> str:
    texts = (row[name].strip() for name in columns if isinstance(row.get(name), str))
    return next(texts, "")


def _passages(location: str, texts: Any) -> tuple[Passage, ...]:
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise RadiError(f'{location}: "passages" must be a list of texts, or be left out')
    return tuple(Passage(str(rank), text) for rank, text in enumerate(texts))


def _without_spare_blanks(rows: list[_Row], examples: Sequence[Example]) -> list[_Row]:
    """A blank line is an empty prediction for as long as predictions are expected."""
    counts = (len(examples), _reference_count(examples))
    for count in counts:
        if len(rows) >= count and all(row.blank for row in rows[count:]):
            return rows[:count]
    filled = [row for row in rows if not row.blank]
    return filled if len(filled) in counts else rows


def _reference_count(examples: Sequence[Example]) -> int:
    return sum(len(example.references) for example in examples)


def _by_source(
    path: Path, rows: list[_Row], examples: Sequence[Example]
) -> tuple[list[int], str] | None:
    """None where the rows have no sources."""
    if not any(row.source for row in rows) or _looks_limited(path, rows, examples):
        return None
    wanted, places = dict.fromkeys(source_key(one.text) for one in examples), dict[str, int]()
    per_reference = len(rows) == _reference_count(examples) > len(examples)
    for at, row in enumerate(rows):
        if (source := source_key(row.source)) not in wanted:
            raise RadiError(
                f"{row.location}: the references have no input {source[:80]!r}; "
                "name the split that the outputs are for"
            )
        if rows[places.setdefault(source, at)].sentence != row.sentence and not per_reference:
            raise RadiError(f"{row.location}: its input has another output above; keep one of them")
    if missing := [source for source in wanted if source not in places]:
        raise RadiError(
            f"{path} has no output for {len(missing):,} input(s), such as {missing[0][:80]!r}; "
            "add them"
        )
    return [places[source] for source in wanted], _FIRST_LINE if per_reference else _AS_GIVEN


def _check_order(path: Path, rows: list[_Row], examples: Sequence[Example]) -> None:
    given = [row.source for row in rows]
    each = [one.text for one in examples]
    for_each_reference = [one.text for one in examples for _ in one.references]
    if all(each) and set(given) == set(each) and given not in (each, for_each_reference):
        raise RadiError(
            f"{path} has the references' sources in another order or grouping; "
            "add data.task=text, which aligns by source"
        )


def _by_id(
    path: Path, rows: list[_Row], examples: Sequence[Example]
) -> tuple[list[int], str] | None:
    """None where the rows go by position."""
    given = [as_index(row.id) for row in rows]
    wanted = [as_index(example.id) for example in examples]
    # radi tells questions with one id apart as ID~2, ID~3 and so on.
    in_order = given in (wanted, [one and one.partition("~")[0] for one in wanted])
    if in_order or not any(given) or _looks_limited(path, rows, examples):
        return None
    numbers = [int(one) for one in given if one and one.isdecimal()]
    counts_rows = numbers in ([*range(len(examples))], [*range(1, len(examples) + 1)])
    foreign = set(given).isdisjoint(filter(None, wanted)) or len(set(wanted)) < len(wanted)
    if foreign or (counts_rows and set(given) != set(wanted)):
        if numbers != sorted(numbers):
            raise RadiError(
                f"{path}: its ids are out of order, and the references have no such ids to align "
                "by; sort the predictions as the references are, or give both the same ids"
            )
        has_inputs = all(row.source or row.concepts for row in rows)
        if any(wanted) and not (counts_rows or has_inputs):
            raise RadiError(
                f"{path}: its ids, such as {given[0]}, are not those of the references, such as "
                f"{wanted[0]}; give both the same ids, or drop them to align by position"
            )
        return None
    places: dict[str | None, int] = {}
    repeats_allowed = len(rows) == _reference_count(examples) > len(examples)
    for at, (key, row) in enumerate(zip(given, rows, strict=True)):
        if places.setdefault(key, at) != at and key and not repeats_allowed:
            raise RadiError(f"{row.location}: the id {key} comes a second time; keep one of them")
    if missing := [str(key) for key in wanted if key not in places]:
        raise RadiError(
            f"{path} has no prediction for {len(missing):,} id(s): {', '.join(missing[:5])}"
            f"{', ...' if len(missing) > 5 else ''}; add them, or for questions give the "
            "eval.limit and qa.long_answer_words that chose them"
        )
    if len(rows) > len(examples) and not repeats_allowed:
        notice(f"{path}: left out {len(rows) - len(examples):,} prediction(s) with other ids.")
    return [places[key] for key in wanted], _FIRST_LINE if repeats_allowed else _AS_GIVEN


def _positions(path: Path, rows: list[_Row], examples: Sequence[Example]) -> tuple[list[int], str]:
    count = len(rows)
    if count == len(examples):
        return list(range(count)), _AS_GIVEN
    if count == _reference_count(examples):
        return [0, *accumulate(len(example.references) for example in examples[:-1])], _FIRST_LINE
    if _looks_limited(path, rows, examples):
        raise RadiError(
            f"{path} has predictions for only the first {count} of {len(examples)} examples, as "
            f"eval.limit={count} writes them; run 'radi evaluate' again with eval.limit=null"
        )
    raise RadiError(
        f"{path} has {count} predictions; expected {len(examples)} (one per example) "
        f"or {_reference_count(examples)} (one per reference)"
    )


def _looks_limited(path: Path, rows: list[_Row], examples: Sequence[Example]) -> bool:
    """Whether the rows are for the first examples, by their concepts or the report beside them."""
    if not (0 < len(rows) < len(examples) and all(map(_same_concepts, rows, examples))):
        return False
    with suppress(RadiError, LookupError, TypeError):
        report = path.with_name("metrics.json")
        return parse_json(read_text(report), report)["settings"]["eval"]["limit"] == len(rows)
    return ending(path) == ".jsonl" and all(row.concepts for row in rows)


def _same_concepts(row: _Row, example: Example) -> bool:
    if not (row.concepts and example.concepts):
        return True
    return set(parse_concepts(row.concepts)) == set(parse_concepts(example.query))
