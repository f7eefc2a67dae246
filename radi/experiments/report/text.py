"""Tables for a terminal and in Markdown, and their rows unrounded for JSON and CSV."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from radi.experiments.report.names import one_line, unique
from radi.experiments.report.notes import absences, group_letters, group_notes, group_warnings
from radi.experiments.report.results import Group, Row
from radi.experiments.report.study import Absent
from radi.experiments.report.tables import Entry, Table

# An underscore inside a word, as in top_k, is never markup.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_NESTED = (
    "scores",
    "intervals",
    "spread",
    "differences",
    "missing",
    "settings",
    "decoding",
    "scale",
)
_SEVERAL_TABLES = "These rows are from several data sets, whose scores do not compare."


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
    titles = [_as_markdown(f"{column.over} {column.title}") for column in table.columns]
    rows = [titles, [":--", *["--:"] * len(titles[1:])]]
    rows += [[*map(_cell, cells), *[""] * (len(titles) - len(cells))] for cells in table.rows]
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
    text = (f"**{text}**" if entry.best else text) + r"\*" * entry.significant
    # All that stands below is radi's own text, in which brackets make no link.

    return f"{text} {entry.below}".rstrip()


def _as_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)


def row_data(group: Group, row: Row) -> dict[str, Any]:
    report = row.first.report
    scores = {metric: score for metric in group.metrics if (score := row.score(metric))}
    return {
        "label": row.label,
        "table": group.title,
        "baseline": row is group.baseline,
        **{key: report.get(key) for key in ("data", "split", "count", "protocol")},
        "seeds": [result.settings.get("seed") for result in row.results],
        "retriever": row.retriever,
        "k": row.k,
        "passages_read": row.passages_read,
        "leak_filter": row.first.filtering or None,
        **{key: row.mean("leakage", key) for key in ("removed_hits", "near_copy_share")},
        **row.cost_and_variety,
        "hardware": row.hardware or None,
        "work": row.work,
        "approximate": row.approximate,
        "decoding": row.decoding,
        "scorers": ", ".join(row.first.scorers),
        "scale": report.get("scale"),
        "settings": row.settings,
        "scores": {metric: score.value for metric, score in scores.items()},
        "intervals": {metric: list(s.interval) for metric, s in scores.items() if s.interval},
        "spread": {metric: s.spread for metric, s in scores.items() if s.spread is not None},
        "differences": {metric: one._asdict() for metric, one in row.differences.items()},
        "missing": {k: v for one in row.results for k, v in one.section("missing").items()},
    }


def to_csv(groups: Sequence[Group], absent: Sequence[Absent]) -> str:
    """A line for each row and each absent cell. CSV has no comments, so remarks are columns."""
    lines = []
    for group in groups:
        warnings = [_SEVERAL_TABLES] * (len(groups) > 1)
        warnings += [*group_warnings(group), *absences(absent)]
        said = {"warnings": " ".join(warnings), "notes": " ".join(group_notes(group))}
        letters = group_letters(group)
        for row in group.rows:
            state = {"label": row.label, "status": "finished", "letter": letters.get(row)}
            lines.append(state | _flat(row_data(group, row)) | said)
    lines += [
        {"label": one.label, "status": one.status, "seeds": one.seed, "notes": one.reason}
        for one in absent
    ]
    last = ["warnings", "notes"]
    names = [name for name in unique(k for line in lines for k in line) if name not in last]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, names + last))
    writer.writerows([_inert(line.get(name)) for name in names + last] for line in lines)
    return text.getvalue()


def _flat(data: dict[str, Any]) -> dict[str, Any]:
    line = {key: value for key, value in data.items() if key not in _NESTED}
    line["seeds"] = " ".join(str(seed) for seed in data["seeds"] if seed is not None)
    line |= data["decoding"]
    for metric, value in data["scores"].items():
        difference = data["differences"].get(metric, {})
        low, high = data["intervals"].get(metric, (None, None))
        line[metric] = value
        beside = {"low": low, "high": high, "sd": data["spread"].get(metric)}
        beside |= {"difference": difference.get("value")}
        beside |= {"scale": (data["scale"] or {}).get(metric)}
        beside |= {key: difference.get(key) for key in ("p", "p_holm")}
        line |= {f"{metric}_{name}": one for name, one in beside.items()}
    return line


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
