"""Reading any system's output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radi.data.alignment import AS_GIVEN, Alignment, Prediction
from radi.data.cells import as_list, column_key, first_present, id_of
from radi.data.files import ending
from radi.data.records import Example, Passage
from radi.data.rows import Row, choose_column, is_plain_text, rows
from radi.errors import RadiError
from radi.reading import read_lines

_COLUMNS = (
    *("prediction", "predictions", "pred", "hypothesis", "generated", "generated_text"),
    *("generation", "output"),
)


@dataclass(frozen=True)
class Predictions:
    """A sentence per example, and the passages behind each where the file has them."""

    sentences: list[str]
    passages: list[tuple[Passage, ...]]
    selection: str = AS_GIVEN
    unfiltered: bool = False
    fallback: str = ""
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
    alignment = Alignment(path, _read(path, columns, sources), examples)
    aligned = alignment.by_source() if by_source else None
    aligned = aligned or alignment.by_id()
    if sources and not aligned:
        alignment.check_order()
    chosen, selection = aligned or alignment.by_position()
    alignment.check_inputs(chosen, questions)
    return Predictions(
        [one.sentence for one in chosen],
        [one.passages for one in chosen],
        selection,
        unfiltered=any(one.unfiltered for one in alignment.given),
        fallback=max((one.fallback for one in alignment.given), default=""),
        column=chosen[0].column,
    )


def _read(path: Path, columns: Sequence[str], sources: Sequence[str]) -> list[Prediction]:
    if is_plain_text(path):
        return _from_lines(path)
    table = rows(path, columns, keep_blank=True)
    if table is None:
        delimiter = "\t" if ending(path) == ".tsv" else ","
        if any(delimiter in line or line.startswith('"') for line in read_lines(path)):
            raise RadiError(
                f"{path} has no header with a column named {columns[0]}; add one, "
                "or name the file .txt if each line is a sentence"
            )
        return _from_lines(path)
    found = list(table)
    if len(found) == 1 and _is_answers_by_id(found[0], columns):
        answers = found[0].value
        return [Prediction(text, f"{path}, id {key}", id=key) for key, text in answers.items()]
    return [
        _from_cells(row, columns, sources) if row.printed else _from_record(row, columns, sources)
        for row in found
    ]


def _from_lines(path: Path) -> list[Prediction]:
    return [Prediction(line, blank=not line.strip()) for line in read_lines(path)]


def _is_answers_by_id(row: Row, columns: Sequence[str]) -> bool:
    """The layout that SQuAD's scorer takes."""
    if not isinstance(row.value, dict) or first_present((*columns, "id"), row.fields):
        return False
    return len(row.value) > 1 and all(isinstance(text, str) for text in row.value.values())


def _from_record(row: Row, columns: Sequence[str], sources: Sequence[str]) -> Prediction:
    fields, column = row.fields, _column(row, columns)
    sentence = fields[column] if column else row.value
    if not isinstance(sentence, str):
        raise RadiError(f'{row.location}: expected an object with the text under "{columns[0]}"')
    concepts = fields.get("concepts")
    return Prediction(
        sentence,
        row.location,
        concepts=" ".join(map(str, concepts)) if isinstance(concepts, list) else "",
        passages=_passages(row.location, fields.get("passages") or []),
        unfiltered=bool(fields.get("unfiltered")),
        fallback=str(fields.get("fallback_corpus") or ""),
        id=id_of(fields),
        source=_source(fields, sources or ("source", "question")),
        column=column,
    )


def _from_cells(row: Row, columns: Sequence[str], sources: Sequence[str]) -> Prediction:
    fields, column = row.fields, _column(row, columns)
    return Prediction(
        fields[column],
        row.location,
        concepts=fields.get("concepts", ""),
        passages=_passages(row.location, as_list(fields.get("passages", "").strip()) or []),
        unfiltered=fields.get("unfiltered", "").strip().lower() in ("true", "1", "1.0"),
        fallback=fields.get("fallback_corpus", "").strip(),
        blank=not any(map(str.strip, row.value)),
        id=id_of(fields),
        source=_source(fields, sources),
        column=column,
    )


def _column(row: Row, columns: Sequence[str]) -> str:
    """An empty prediction is one too, so it must not give way to a column of gold text."""
    listed = {name: [row.fields[name]] for name in columns if name in row.fields}
    return (
        choose_column(columns, listed, row.location, "prediction", "eval.prediction_column") or ""
    )


def _source(fields: dict[str, Any], columns: Sequence[str]) -> str:
    texts = (fields[name].strip() for name in columns if isinstance(fields.get(name), str))
    return next(texts, "")


def _passages(location: str, texts: Any) -> tuple[Passage, ...]:
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise RadiError(f'{location}: "passages" must be a list of texts, or be left out')
    return tuple(Passage(str(rank), text) for rank, text in enumerate(texts))
