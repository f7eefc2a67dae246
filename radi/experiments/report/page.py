"""The report as one HTML file that needs no other, with its examples and traces."""

from __future__ import annotations

import base64
import json
from collections.abc import Hashable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

import radi
from radi.experiments.report.figures import Chart, Drawn
from radi.experiments.report.names import counted
from radi.experiments.report.results import Group, Record, Row, is_number
from radi.experiments.report.tables import Table
from radi.text.inflections import from_passages
from radi.text.words import split_words

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements.js", "examples.js", "traces.js")


if TYPE_CHECKING:
    from radi.experiments.report.report import Report


def to_html(report: Report, figures: Sequence[tuple[Chart, Drawn]], notes: Sequence[str]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"image": _image, "shared_headings": _shared_headings}
    sets = example_sets(report.groups)
    facts = [counted(len({row.label for g in report.groups for row in g.rows}), "system")]
    facts += [counted(len(report.groups), "data set")] * (len(report.groups) > 1)
    facts += [counted(len(report.absent), "evaluation") + " still without scores"] * bool(
        report.absent
    )
    return environment.from_string(_asset("page.html.j2")).render(
        report=report,
        facts=", ".join(facts),
        version=radi.__version__,
        figures=[(chart, drawn) for chart, drawn in figures if chart.in_page],
        figure_notes=notes,
        has_examples=bool(sets),
        has_traces=any(system["traces"] for one in sets for system in one["systems"]),
        several_seeds=any(row.results[1:] for group in report.groups for row in group.rows),
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        # Without a literal <, no text can end the element that holds it.
        data=json.dumps(sets, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _image(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _shared_headings(table: Table) -> list[tuple[str, int]]:
    spans = [(over, len(list(run))) for over, run in groupby(c.over for c in table.columns)]
    return spans if spans[1:] else []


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
            "f1": [_f1(record) for record in row.first.records if record.scores],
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
