"""The report as one HTML file that needs no other, with its examples and traces."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

import radi
from radi.data.records import Example
from radi.experiments.report.names import grouped, unique
from radi.experiments.report.results import is_number
from radi.experiments.report.rows import Group, Row
from radi.text.inflections import from_passages
from radi.text.words import split_words


def to_html(groups: Sequence[Group], **parts: Any) -> str:
    """`parts` are the template's: `name`, `tables`, `figures` and `figure_notes`."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("assets"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    sets = []
    for group in groups:
        alike = grouped(
            [row for row in group.rows if row.first.examples], lambda r: r.first.queries
        )
        for rows in alike.values():
            title = f"{group.title}: as for {rows[0].label}" if len(alike) > 1 else group.title
            sets.append({"title": title, **_example_set(rows)})
    return environment.get_template("page.html.j2").render(
        **parts,
        sets=sets,
        has_traces=any(system["traces"] for one in sets for system in one["systems"]),
        several_seeds=any(len(row.results) > 1 for group in groups for row in group.rows),
        version=radi.__version__,
    )


def _example_set(rows: Sequence[Row]) -> dict[str, Any]:
    """Systems with the same examples. Each passage is stored once, and known by its position."""
    passages: dict[str, int] = {}
    systems = []
    for row in rows:
        examples, f1s = row.first.examples, [one.get("f1") for one in row.first.example_scores]
        hits = [[passages.setdefault(p.text, len(passages)) for p in e.passages] for e in examples]
        system = {
            "label": row.label,
            "outputs": row.first.predictions,
            "hits": hits,
            "f1": [round(f1) if is_number(f1) else None for f1 in f1s],
            "traces": {at: _marked(steps, examples[at]) for at, steps in row.first.traces.items()},
        }
        systems.append(system)
    examples = max((row.first.examples for row in rows), key=lambda own: len(own[0].references))
    inputs = [{"source": one.query, "references": one.references} for one in examples]
    return {"examples": inputs, "systems": systems, "passages": list(passages)}


def _marked(steps: Sequence[str], example: Example) -> dict[str, Any]:
    """The steps, and those of their words that a passage supplied and the input did not."""
    words = unique(word for step in steps for word in step.split() if word != "_")
    given = example.concepts or split_words(example.text)
    marks = from_passages(words, given, [passage.text for passage in example.passages])
    return {"steps": steps, "sourced": [w for w, mark in zip(words, marks, strict=True) if mark]}
