"""The report as one HTML file that needs no other."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import jinja2

import radi
from radi.experiments.report.building import Report
from radi.experiments.report.drawing import Chart, Drawn
from radi.experiments.report.examples import example_sets
from radi.experiments.report.names import counted
from radi.experiments.report.tables import Table

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements.js", "examples.js", "traces.js")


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
