"""Tables for a terminal and in Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pandas as pd

from radi.experiments.report.names import one_line
from radi.experiments.report.tables import Entry, Table

# An underscore inside a word, as in top_k, is never markup.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_text(tables: Sequence[Table]) -> str:
    return "\n\n".join(_text(table) for table in tables if not table.minor)


def to_markdown(tables: Sequence[Table]) -> str:
    return "\n\n".join(map(_markdown, tables)) + "\n"


def _text(table: Table) -> str:
    overs = [text for over, span in table.spans for text in (over, *[""] * (span - 1))]
    lines = [overs, [column.title for column in table.columns]]
    for cells in table.rows:
        lines.append([f"{entry.text}*" if entry.significant else entry.text for entry in cells])
        lines.append([entry.below for entry in cells])
    grid = pd.DataFrame([line for line in lines if any(line)]).map(one_line).set_index(0)
    with pd.option_context("display.unicode.east_asian_width", True):
        padded = (" " + grid).to_string(header=False, index_names=False).splitlines()
    after = [*(f"Warning: {warning}" for warning in table.warnings), *table.notes]
    parts = [one_line(table.heading), "", *map(str.rstrip, padded), "", *map(one_line, after)]
    return "\n".join(parts).rstrip()


def _markdown(table: Table) -> str:
    titles = [_as_markdown(f"{column.over} {column.title}") for column in table.columns]
    rows = [titles, [":--", *["--:"] * len(titles[1:])]]
    rows += [list(map(_cell, cells)) for cells in table.rows]
    parts = [
        f"### {_as_markdown(table.title)}",
        _as_markdown(table.caption),
        *(f"> **Warning:** {_as_markdown(warning)}" for warning in table.warnings),
        "\n".join(f"| {' | '.join(cells)} |" for cells in rows),
        "\n".join(f"- {_as_markdown(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, parts))


def _cell(entry: Entry) -> str:
    text = _as_markdown(entry.text)
    text = f"**{text}**" if entry.best else text
    star = r"\*" if entry.significant else ""
    # All that stands below is radi's own text, in which brackets make no link.
    return f"{text}{star} {entry.below}".rstrip()


def _as_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)
