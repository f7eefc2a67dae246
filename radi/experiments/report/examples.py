"""The examples and traces of the page, as compact data for its script."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from radi.experiments.report.results import Record, is_number
from radi.experiments.report.rows import Group, Row
from radi.text.inflections import from_passages
from radi.text.words import split_words


def example_sets(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Systems side by side wherever they have the same examples, or the first few of them."""
    sets = []
    for group in groups:
        parts: list[list[Row]] = []
        rows = [row for row in group.rows if row.first.records]
        for row in sorted(rows, key=lambda row: -len(row.first.records)):
            part = next((part for part in parts if _same_examples(part[0], row)), None)
            if part:
                part.append(row)
            else:
                parts.append([row])
        for part in parts:
            title = group.title if not parts[1:] else f"{group.title}: as for {part[0].label}"
            sets.append({"title": title, **_example_set(sorted(part, key=rows.index))})
    return sets


def _same_examples(longer: Row, shorter: Row) -> bool:
    pairs = zip(longer.first.records, shorter.first.records, strict=False)
    return all(one.source == other.source for one, other in pairs)


def _example_set(rows: Sequence[Row]) -> dict[str, Any]:
    """Each passage, and each list of them, is stored once and referred to by its position."""
    passages: dict[Hashable, int] = {}
    lists: dict[Hashable, int] = {}

    def list_of(record: Record) -> int:
        numbers = tuple(passages.setdefault(text, len(passages)) for text in record.passages)
        return lists.setdefault(numbers, len(lists))

    systems = [
        {
            "label": row.label,
            "outputs": [record.prediction for record in row.first.records],
            "lists": [list_of(record) for record in row.first.records],
            "f1": [_f1(record) for record in row.first.records if row.first.is_qa],
            "traces": {
                at: _marked(steps, row.first.records[at]) for at, steps in row.first.traces.items()
            },
        }
        for row in rows
    ]
    examples: dict[int, dict[str, Any]] = {}
    for row in rows:
        for at, record in enumerate(row.first.records):
            if not examples.get(at, {}).get("references"):
                examples[at] = {"source": record.source, "references": record.references}
    return {
        "examples": list(examples.values()),
        "systems": systems,
        "passages": list(passages),
        "lists": list(lists),
    }


def _f1(record: Record) -> int | None:
    f1 = record.scores.get("f1", "")
    return round(f1) if is_number(f1) else None


def _marked(steps: Sequence[str], record: Record) -> dict[str, Any]:
    """The steps, and those of their words that a passage supplied and the input did not."""
    words = list(dict.fromkeys(word for step in steps for word in step.split() if word != "_"))
    marks = from_passages(words, record.concepts or split_words(record.source), record.passages)
    return {"steps": steps, "sourced": [w for w, mark in zip(words, marks, strict=True) if mark]}
