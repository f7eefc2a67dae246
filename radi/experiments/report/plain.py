"""Tables for a terminal, and in Markdown."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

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
    overs = [column.over for column in table.columns]
    starts = [over if over != left else "" for left, over in zip(["", *overs], overs, strict=False)]
    lines = [starts, [column.title for column in table.columns]]
    for cells in table.rows:
        lines.append([entry.text + "*" * entry.significant for entry in cells])
        lines.append([entry.below for entry in cells])
    lines = [list(map(one_line, line)) for line in lines if any(line)]
    widths = [max(_width(line[at]) for line in lines if line[at:]) for at in range(len(overs))]

    def padded(line: list[str]) -> str:
        gaps = [" " * (width - _width(text)) for text, width in zip(line, widths, strict=False)]
        cells = (gap + text for gap, text in zip(gaps[1:], line[1:], strict=True))
        return "  ".join([line[0] + gaps[0], *cells]).rstrip()

    heading = one_line(": ".join(filter(None, [table.title, table.caption])))
    after = [*(f"Warning: {warning}" for warning in table.warnings), *table.notes]
    return "\n".join([heading, "", *map(padded, lines), "", *map(one_line, after)]).rstrip()


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def _markdown(table: Table) -> str:
    titles = [_escaped(f"{column.over} {column.title}") for column in table.columns]
    rows = [titles, [":--", *["--:"] * len(titles[1:])]]
    rows += [[*map(_cell, cells), *[""] * (len(titles) - len(cells))] for cells in table.rows]
    parts = [
        f"### {_escaped(table.title)}",
        _escaped(table.caption),
        *(f"> **Warning:** {_escaped(warning)}" for warning in table.warnings),
        "\n".join(f"| {' | '.join(cells)} |" for cells in rows),
        "\n".join(f"- {_escaped(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, parts))


def _cell(entry: Entry) -> str:
    text = _escaped(entry.text)
    text = (f"**{text}**" if entry.best else text) + r"\*" * entry.significant
    # All that stands below is radi's own text, in which brackets make no link.

    return f"{text} {entry.below}".rstrip()


def _escaped(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)
