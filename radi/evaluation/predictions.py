"""Reading any system's output, and matching it with the examples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from radi.data.concepts import parse_concepts
from radi.data.files import read_lines
from radi.data.records import Example, Passage
from radi.data.tables import is_json, read_json_rows
from radi.errors import RadiError

_AS_GIVEN = "as given"
_FIRST_LINE = "the first of each example's lines"


@dataclass(frozen=True)
class Predictions:
    """A sentence per example, and the passages behind each where the file has them."""

    sentences: list[str]
    passages: list[tuple[Passage, ...]]
    selection: str = _AS_GIVEN
    unfiltered: bool = False


def read_predictions(path: Path, examples: Sequence[Example]) -> Predictions:
    """Read a line or JSON row per example, or one per reference, of which the first counts."""
    if is_json(path):
        unit, rows = read_json_rows(path)
        return _from_rows(path, [(f"{path}, {unit} {at}", row) for at, row in rows], examples)
    lines = _without_spare_blanks(list(read_lines(path)), examples)
    positions, selection = _positions(path, len(lines), examples)
    return Predictions([lines[at] for at in positions], [() for _ in positions], selection)


def _without_spare_blanks(lines: list[str], examples: Sequence[Example]) -> list[str]:
    """A blank line is an empty prediction for as long as predictions are expected."""
    counts = (len(examples), _reference_count(examples))
    for count in counts:
        if len(lines) >= count and not any(line.strip() for line in lines[count:]):
            return lines[:count]
    filled = [line for line in lines if line.strip()]
    return filled if len(filled) in counts else lines


def _reference_count(examples: Sequence[Example]) -> int:
    return sum(len(example.references) for example in examples)


def _positions(path: Path, count: int, examples: Sequence[Example]) -> tuple[list[int], str]:
    if count == len(examples):
        return list(range(count)), _AS_GIVEN
    if count == _reference_count(examples):
        return [0, *accumulate(len(example.references) for example in examples[:-1])], _FIRST_LINE
    raise RadiError(
        f"{path} has {count} predictions; expected {len(examples)} (one per example) "
        f"or {_reference_count(examples)} (one per reference)"
    )


def _from_rows(path: Path, rows: list[tuple[str, Any]], examples: Sequence[Example]) -> Predictions:
    for place, row in rows:
        if not (isinstance(row, dict) and isinstance(row.get("prediction"), str)):
            raise RadiError(f'{place}: expected an object with the text under "prediction"')
    positions, selection = _positions(path, len(rows), examples)
    chosen = [rows[at] for at in positions]
    for (place, row), example in zip(chosen, examples, strict=True):
        _check_concepts(place, row.get("concepts"), example)
    return Predictions(
        [row["prediction"] for _, row in chosen],
        [_passages(place, row.get("passages") or []) for place, row in chosen],
        selection,
        unfiltered=any(row.get("unfiltered") for _, row in rows),
    )


def _check_concepts(place: str, concepts: Any, example: Example) -> None:
    if not (isinstance(concepts, list) and concepts and example.concepts):
        return
    given = " ".join(map(str, concepts))
    if set(parse_concepts(given)) != set(parse_concepts(example.query)):
        raise RadiError(
            f"{place}: the concepts are '{given[:100]}', but the references at this position are "
            f"for '{example.query}'; use the same data in the same order"
        )


def _passages(place: str, texts: Any) -> tuple[Passage, ...]:
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise RadiError(f'{place}: "passages" must be a list of texts, or be left out')
    return tuple(Passage(str(rank), text) for rank, text in enumerate(texts))
