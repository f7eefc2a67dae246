"""Tables in LaTeX that fit a two-column paper unscaled, in several floats if need be."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from radi.experiments.report.names import grouped
from radi.experiments.report.tables import Entry, Table
from radi.experiments.report.tex_text import ems, escaped

# LaTeX lets \@nodocument be \relax from \begin{document} on.
_START = r"""% Compiles by itself, and can be \input by a paper that loads booktabs.
\def\radiend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage{booktabs}
  \usepackage[margin=2cm]{geometry}
  \def\radiend{\end{document}}
  \begin{document}
\fi"""
_END = "\\radiend\n"
# In ems of \small. ACL's pages, at 11 points, are narrower than those of `article`.
_PAGE, _COLUMN, _LONGEST_LABEL, _LONGEST_HEADING, _GAP = 45.0, 21.5, 13.0, 12.0, 0.8
_SMALLER = 0.82
_LINES, _FEWEST_LINES = 38, 8
"""A page's room for rows and remarks."""


def to_latex(tables: Sequence[Table]) -> str:
    return "\n\n".join([_START, *(_float(part) for t in tables for part in _parts(t)), _END])


def _parts(table: Table) -> list[Table]:
    """Tables that each fit a page. All repeat the warnings, and the first has the notes."""
    parts: list[Table] = []
    for block in _blocks(table):
        rows = [[row[n] for n in block] for row in table.rows]
        part = replace(table, columns=[table.columns[n] for n in block], rows=rows)
        room = _label_room(part)
        height = sum(_height(row, room) for row in rows)
        pages = math.ceil(height / max(_LINES - _remark_lines(table, _PAGE), _FEWEST_LINES))
        most = math.ceil(len(rows) / pages) if rows else 1
        parts += [replace(part, rows=rows[at : at + most]) for at in range(0, len(rows) or 1, most)]
    for part in parts[1:]:
        part.title, part.notes = f"{table.title}, continued", []
    return parts


def _label_room(table: Table) -> float:
    label, *others = _widths(table)
    return max(_PAGE - sum(others), label) - _GAP


def _height(row: Sequence[Entry], room: float) -> float:
    """In lines."""
    label = max(1, math.ceil(ems(row[0].text) / room))
    return label + _SMALLER if any(entry.below for entry in row) else label


def _remark_lines(table: Table, width: float) -> float:
    return _SMALLER * sum(math.ceil(ems(one) / width) for one in [*table.warnings, *table.notes])


def _blocks(table: Table) -> list[list[int]]:
    """Numbers of columns. Those under one heading stay together, and so do those aside."""
    widths, blocks = _widths(table), [[0]]

    def fits(numbers: list[int]) -> bool:
        return blocks[-1] == [0] or sum(widths[n] for n in blocks[-1] + numbers) <= _PAGE

    numbers = range(1, len(widths))
    for run in grouped(numbers, lambda n: (table.columns[n].over, table.columns[n].aside)).values():
        if not fits(run):
            blocks.append([0])
        for number in run:
            if not fits([number]):
                blocks.append([0])
            blocks[-1].append(number)
    return blocks


def _widths(table: Table) -> list[float]:
    widths = []
    for at, column in enumerate(table.columns):
        entries = [row[at] for row in table.rows]
        sharing = sum(other.over == column.over for other in table.columns)
        over = min(ems(column.over), _LONGEST_HEADING) / sharing
        own = [max(ems(one.text) * 1.05, ems(one.below) * _SMALLER) for one in entries]
        widths.append(_GAP + max(min(ems(column.title), _LONGEST_HEADING), over, *own))
    return [min(widths[0], _GAP + _LONGEST_LABEL), *widths[1:]]


def _float(table: Table) -> str:
    others, room = _widths(table)[1:], _label_room(table)
    longest = max((ems(row[0].text) for row in table.rows), default=0)
    height = sum(_height(row, room) for row in table.rows) + _remark_lines(table, _COLUMN)
    narrow = longest + _GAP + sum(others) <= _COLUMN and height <= _LINES
    wraps, kind = longest > room, "table" if narrow else "table*"
    remarks = [rf"\textbf{{Warning:}} {escaped(warning)}" for warning in table.warnings]
    remarks += map(escaped, table.notes)
    first = f"p{{{room:.1f}em}}" if wraps else "l"
    lines = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering\small\setlength{\tabcolsep}{0.4em}",
        rf"\caption{{{escaped(table.heading)}.}}",
        r"\smallskip",
        rf"\begin{{tabular}}{{{first}{'c' * len(others)}}}",
        r"\toprule",
        *_shared_headings(table),
        _line([_heading(column.title) for column in table.columns]),
        r"\midrule",
        *(line for cells in table.rows for line in _row(cells, wraps)),
        r"\bottomrule",
        r"\end{tabular}",
        r"\par\smallskip{\footnotesize\raggedright",
        *(rf"{remark}\par" for remark in remarks),
        "}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines)


def _heading(text: str) -> str:
    if ems(text) <= _LONGEST_HEADING:
        return escaped(text)
    return rf"\parbox[b]{{{_LONGEST_HEADING:g}em}}{{\centering {escaped(text)}}}"


def _shared_headings(table: Table) -> list[str]:
    cells, rules, first = [], [], 1
    for over, span in table.spans:
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_heading(over)}}}")
        if over:
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
        first += span
    return [_line(cells), "".join(rules)] if rules else []


def _row(cells: Sequence[Entry], wraps: bool) -> list[str]:
    label, *figures = cells
    name = rf"\raggedright {escaped(label.text)}" if wraps else escaped(label.text)
    top = _line([name, *map(_figure, figures)])
    if not any(entry.below for entry in cells):
        return [top]
    below = [rf"{{\scriptsize {_signed(entry.below)}}}" if entry.below else "" for entry in cells]
    return [top + "[-2pt]", _line(below) + "[2pt]"]


def _figure(entry: Entry) -> str:
    text = rf"\textbf{{{_signed(entry.text)}}}" if entry.best else _signed(entry.text)
    return text + r"\rlap{$^*$}" if entry.significant else text


def _signed(text: str) -> str:
    return escaped(re.sub(r"-(?=\d)", "\N{MINUS SIGN}", text))


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
