"""Tables in LaTeX that fit a two-column paper unscaled, in several floats if need be."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files

import jinja2

from radi.experiments.report.names import one_line
from radi.experiments.report.tables import Cell, Table

# In ems of \small, or in lines. ACL's pages, at 11 points, are narrower than those of `article`.
_PAGE, _COLUMN, _WIDEST_CELL, _GAP, _LINES = 45.0, 21.5, 12.0, 0.8, 38
_SMALLER = 0.78

# pylatexenc would not do: it writes commands, such as \k and \cyrzh, that the default fonts lack.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi "
    "pi rho sigma tau upsilon phi chi psi omega"
)
_LETTERS = ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L")
_SYMBOLS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # After \\ or a rule, these would start an argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{c: rf"$\{name}$" for c, name in zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK.split(), strict=True)},
    **{letter: rf"\{name}{{}}" for letter, name in zip("ßæÆœŒøØłŁ", _LETTERS, strict=True)},
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}", "`": r"\`{}", "“": "{``}", "”": "{''}",
    "\N{LEFT SINGLE QUOTATION MARK}": "{`}", "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
    "±": r"$\pm$", "\N{MULTIPLICATION SIGN}": r"$\times$", "\N{MINUS SIGN}": "$-$",
    "≤": r"$\leq$", "≥": r"$\geq$", "→": r"$\rightarrow$", "·": r"$\cdot$",
    "\N{EN DASH}": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}",
}  # fmt: skip
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvdc", strict=True))


def to_latex(tables: Sequence[Table]) -> str:
    environment = jinja2.Environment("<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True)
    environment.filters |= {"tex": _escaped, "signed": _signed}
    template = (files(__package__) / "assets/table.tex.j2").read_text("utf-8")
    floats = [part for table in tables for part in _floats(table)]
    return environment.from_string(template).render(floats=floats) + "\n"


def _floats(table: Table) -> Iterator[tuple[Table, str, list[float]]]:
    """Parts that fit a page, with their environments and widths. Only the first has the notes."""
    needs = [_GAP + max(map(_width, column)) for column in zip(*table.lines, strict=True)]
    widths = [min(need, _GAP + _WIDEST_CELL) for need in needs]
    blocks = [[0]]
    for number in range(1, len(widths)):
        if sum(widths[n] for n in [*blocks[-1], number]) > _PAGE:
            blocks.append([0])
        blocks[-1].append(number)

    part = table
    for block in blocks:
        heading, *lines = ([line[n] for n in block] for line in table.lines)
        others = [widths[n] for n in block[1:]]
        label = min(needs[0], _PAGE - sum(others))
        line_height: float = math.ceil(needs[0] / label)
        if any(cell.below for line in lines for cell in line):
            line_height += _SMALLER
        height = len(lines) * line_height + _remark_lines(part, _COLUMN)
        kind = "table" if label + sum(others) <= _COLUMN and height <= _LINES else "table*"
        inner = [round(width - _GAP, 1) for width in (label, *others)]
        while lines or part is table:  # A table without rows still has its warnings.
            count = max(4, int((_LINES - _remark_lines(part, _PAGE)) / line_height))
            yield replace(part, lines=[heading, *lines[:count]]), kind, inner
            part, lines = replace(table, title=f"{table.title}, continued", notes=[]), lines[count:]


def _remark_lines(table: Table, width: float) -> float:
    remarks = table.warnings + table.notes
    return _SMALLER * sum(math.ceil(_SMALLER * _ems(one) / width) for one in remarks)


def _width(cell: Cell) -> float:
    return max(_ems(cell.text), _ems(cell.below) * _SMALLER)


def _ems(text: str) -> float:
    """About its width in bold Computer Modern, which is wider than Times; rather more than less."""
    text = "".join(c if "U+" not in _character(c) else "[U+0000]" for c in text)
    wide = sum(c.isupper() or c in "mw%+±=-" for c in text)
    return 0.58 * len(text) + 0.35 * wide - 0.2 * sum(c in " .,[]il" for c in text)


def _signed(text: str) -> str:
    return _escaped(re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", text))


def _escaped(text: str) -> str:
    """As ASCII that any engine takes. A word as long as a path may break, rather than stick out."""
    words = []
    for word in unicodedata.normalize("NFC", one_line(text)).split():
        joint = r"\allowbreak{}" if _ems(word) > _WIDEST_CELL else ""
        pieces = (word[start : start + 4] for start in range(0, len(word), 4))
        words.append(joint.join("".join(map(_character, piece)) for piece in pieces))
    return re.sub("-(?=-)", "-{}", " ".join(words))


def _character(character: str) -> str:
    """What pdfLaTeX's fonts lack becomes its code point, as [U+4E2D]."""
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if not (letter.isascii() and letter.isalpha() and all(mark in _ACCENTS for mark in marks)):
        return rf"{{[}}U+{ord(character):04X}{{]}}\allowbreak{{}}"
    for mark in marks:
        letter = rf"\{_ACCENTS[mark]}{{{letter}}}"
    return letter
