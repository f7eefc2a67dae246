"""The report as one HTML file that needs no other, with its examples and traces."""

from __future__ import annotations

import base64
import json
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

import radi
from radi.data.records import Example
from radi.experiments.report.figures import Chart
from radi.experiments.report.names import counted, grouped, unique
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.study import Study
from radi.experiments.report.tables import Table
from radi.text.inflections import from_passages
from radi.text.words import split_words

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements.js", "examples.js", "traces.js")


def to_html(
    study: Study,
    groups: Sequence[Group],
    tables: Sequence[Table],
    figures: Sequence[tuple[Chart, bytes]],
    notes: Sequence[str],
) -> str:
    """`figures` has each chart with its SVG."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["image"] = _image
    sets = _example_sets(groups)
    facts = [counted(len({row.label for row in study.rows}), "system")]
    if len(groups) > 1:
        facts.append(counted(len(groups), "data set"))
    if study.absent:
        facts.append(counted(len(study.absent), "evaluation") + " still without scores")
    return environment.from_string(_asset("page.html.j2")).render(
        study=study,
        tables=tables,
        facts=", ".join(facts),
        version=radi.__version__,
        figures=figures,
        figure_notes=notes,
        has_examples=bool(sets),
        has_traces=any(system["traces"] for one in sets for system in one["systems"]),
        several_seeds=any(len(row.results) > 1 for row in study.rows),
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        # Without a literal <, no text can end the element that holds it.
        data=json.dumps(sets, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _image(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _example_sets(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Systems side by side wherever they have the same examples, or the first few of them."""
    sets = []
    for group in groups:
        rows = [row for row in group.rows if row.first.examples]
        longest_first = sorted(rows, key=lambda row: -len(row.first.examples))
        parts = grouped(rows, partial(_first_with_its_examples, longest_first))
        for longest, part in parts.items():
            title = f"{group.title}: as for {longest.label}" if len(parts) > 1 else group.title
            sets.append({"title": title, **_example_set(part)})
    return sets


def _first_with_its_examples(candidates: Sequence[Row], row: Row) -> Row:
    own = [example.query for example in row.first.examples]
    return next(r for r in candidates if [e.query for e in r.first.examples[: len(own)]] == own)


def _example_set(rows: Sequence[Row]) -> dict[str, Any]:
    """Each passage, and each list of them, is stored once and referred to by its position."""
    passages: dict[Hashable, int] = {}
    lists: dict[Hashable, int] = {}
    examples: dict[int, dict[str, Any]] = {}

    def list_of(example: Example) -> int:
        numbers = tuple(passages.setdefault(one.text, len(passages)) for one in example.passages)
        return lists.setdefault(numbers, len(lists))

    systems = []
    for row in rows:
        result = row.first
        f1s = [scores.get("f1") for scores in result.example_scores]
        traces = {at: _marked(steps, result.examples[at]) for at, steps in result.traces.items()}
        system = {
            "label": row.label,
            "outputs": result.predictions,
            "lists": list(map(list_of, result.examples)),
            "f1": [round(f1) if is_number(f1) else None for f1 in f1s],
            "traces": traces,
        }
        systems.append(system)
        for at, example in enumerate(result.examples):
            if not examples.get(at, {}).get("references"):
                examples[at] = {"source": example.query, "references": example.references}
    return {
        "examples": list(examples.values()),
        "systems": systems,
        "passages": list(passages),
        "lists": list(lists),
    }


def _marked(steps: Sequence[str], example: Example) -> dict[str, Any]:
    """The steps, and those of their words that a passage supplied and the input did not."""
    words = unique(word for step in steps for word in step.split() if word != "_")
    given = example.concepts or split_words(example.text)
    marks = from_passages(words, given, [passage.text for passage in example.passages])
    return {"steps": steps, "sourced": [w for w, mark in zip(words, marks, strict=True) if mark]}
