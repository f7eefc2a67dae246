"""Tables for a terminal and in Markdown, and the rows unrounded for JSON and CSV."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from radi.experiments.report.names import one_line
from radi.experiments.report.notes import group_notes, table_warnings
from radi.experiments.report.rows import Group, Row
from radi.experiments.report.tables import Cell, Table

# An underscore inside a word, as in top_k, is never markup.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*|$~#]|\](?=\()|(?<![^\W_])_|_(?![^\W_])")
_SUFFIXES = ["low", "high", "sd", "difference", "scale", "p", "p_holm"]


def to_text(table: Table) -> str:
    lines = []
    for cells in table.lines:
        lines.append([f"{cell.text}*" if cell.starred else cell.text for cell in cells])
        lines.append([cell.below for cell in cells])
    grid = pd.DataFrame([line for line in lines if any(line)]).map(one_line).set_index(0)
    with pd.option_context("display.unicode.east_asian_width", True):
        padded = (" " + grid).to_string(header=False, index_names=False).splitlines()
    heading = one_line(": ".join(filter(None, [table.title, table.caption])))
    remarks = [*(f"Warning: {warning}" for warning in table.warnings), *table.notes]
    body = [*map(str.rstrip, padded), ""] if len(table.lines) > 1 else []
    return "\n".join([heading, "", *body, *map(one_line, remarks)]).rstrip()


def to_markdown(table: Table) -> str:
    lines = [list(map(_markdown_cell, cells)) for cells in table.lines]
    lines.insert(1, [":--", *["--:"] * len(lines[0][1:])])
    parts = [
        f"### {_markdown(table.title)}",
        _markdown(table.caption),
        *(f"> **Warning:** {_markdown(warning)}" for warning in table.warnings),
        "\n".join(f"| {' | '.join(line)} |" for line in lines),
        "\n".join(f"- {_markdown(note)}" for note in table.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown_cell(cell: Cell) -> str:
    text = f"**{_markdown(cell.text)}**" if cell.best else _markdown(cell.text)
    star = r"\*" if cell.starred else ""
    return f"{text}{star} {_markdown(cell.below)}".rstrip()


def _markdown(text: str) -> str:
    return html.escape(_MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text)), quote=False)


def row_data(group: Group, row: Row) -> dict[str, Any]:
    own = _scores(group, row)
    differences = {
        x.Index: {
            "value": x.difference,
            "interval": None
            if pd.isna(x.difference_low)
            else [x.difference_low, x.difference_high],
            "p": x.p,
            "p_holm": x.p_holm,
        }
        for x in own.dropna(subset="p").itertuples()
    }
    return _about(group, row) | {
        "scores": own["value"].to_dict(),
        "intervals": {x.Index: [x.low, x.high] for x in own.dropna(subset="low").itertuples()},
        "spread": own["sd"].dropna().to_dict(),
        "differences": differences,
    }


def to_csv(groups: Sequence[Group], all_rows: Sequence[Row]) -> str:
    """A line for each row and each absent cell. CSV has no comments, so remarks are columns."""
    lines = []
    for group in groups:
        warnings = table_warnings([group], all_rows)
        if len(groups) > 1:
            warnings.insert(
                0, "These rows are from several data sets, whose scores do not compare."
            )
        remarks = {"warnings": " ".join(warnings), "notes": " ".join(group_notes(group))}
        lines += [_csv_line(group, row) | remarks for row in group.rows]
    lines += [
        {"label": row.label, "status": one["status"], "seeds": one["seed"], "notes": one["reason"]}
        for row in all_rows
        for one in row.absent
    ]
    inert = [{_inert(name): _inert(value) for name, value in line.items()} for line in lines]
    table = pd.DataFrame(inert, dtype=object)  # Or a count beside a gap would become 50.0.
    last = ["warnings", "notes"]
    columns = [*table.columns.drop(last, errors="ignore"), *last]
    return table.reindex(columns=columns).to_csv(index=False, lineterminator="\r\n")


def _about(group: Group, row: Row) -> dict[str, Any]:
    return {"label": row.label, "table": group.title, "baseline": row is group.baseline} | row.facts


def _scores(group: Group, row: Row) -> pd.DataFrame:
    return group.scores[group.scores["row"] == row].dropna(subset="value").set_index("metric")


def _csv_line(group: Group, row: Row) -> dict[str, Any]:
    line: dict[str, Any] = {"label": row.label, "status": "finished", "letter": row.letter}
    line |= _about(group, row)
    del line["settings"], line["missing"]
    line["seeds"] = " ".join(str(seed) for seed in row.facts["seeds"] if seed is not None)
    line.update(line.pop("decoding"))
    scales = line.pop("scale") or {}
    for metric, known in _scores(group, row).to_dict("index").items():
        known["scale"] = scales.get(metric)
        line |= {metric: known["value"]} | {f"{metric}_{end}": known[end] for end in _SUFFIXES}
    return line


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
