"""Tables in LaTeX, as ASCII that any engine and font encoding takes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from radi.experiments.report.names import one_line
from radi.experiments.report.tables import Entry, Table

# LaTeX lets \@nodocument be \relax from \begin{document} on.
_START = r"""% Compiles by itself, and can be \input by a paper that loads booktabs and graphicx.
\def\radiend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage{booktabs,graphicx}
  \usepackage[margin=2cm]{geometry}
  \def\radiend{\end{document}}
  \begin{document}
\fi"""
_END = "\\radiend\n"
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi "
    "pi rho sigma tau upsilon phi chi psi omega"
)
_LETTERS = ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L")
_SYMBOLS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # After \\ or a rule, these would start an argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{unicodedata.lookup(f"greek small letter {name.replace('lambda', 'lamda')}"): rf"$\{name}$"
       for name in _GREEK.split()},
    **{letter: rf"\{name}{{}}" for letter, name in zip("ßæÆœŒøØłŁ", _LETTERS, strict=True)},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",
    "`": r"\`{}",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
    "\N{MIDDLE DOT}": r"$\cdot$",
    "\N{EN DASH}": r"\textendash{}",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{HORIZONTAL ELLIPSIS}": r"\dots{}",
    "\N{LEFT SINGLE QUOTATION MARK}": "{`}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
    "\N{LEFT DOUBLE QUOTATION MARK}": "{``}",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "{''}",
}  # fmt: skip
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_MINUS = re.compile(r"-(?=\d)")


def to_latex(tables: Sequence[Table]) -> str:
    return "\n\n".join([_START, *map(_table, tables), _END])


def escaped(text: str) -> str:
    """`text` as it is written. What pdfLaTeX's fonts lack becomes its code point, as [U+4E2D]."""
    parts = "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))
    return re.sub("-(?=-)", "-{}", parts)


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and all(mark in _ACCENTS for mark in marks):
        for mark in marks:
            letter = rf"\{_ACCENTS[mark]}{{{letter}}}"
        return letter
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _table(table: Table) -> str:
    count = len(table.columns)
    after = [rf"\textbf{{Warning:}} {escaped(warning)}" for warning in table.warnings]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{escaped(': '.join(filter(None, [table.title, table.caption])))}.}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (count - 1)}}}",
        r"\toprule",
        *_shared_headings(table),
        _line([escaped(column.title) for column in table.columns]),
        r"\midrule",
        *(line for cells in table.rows for line in _row(cells)),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip{\footnotesize\raggedright",
        *(rf"{remark}\par" for remark in [*after, *map(escaped, table.notes)]),
        "}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _shared_headings(table: Table) -> list[str]:
    cells, rules, first = [], [], 1
    for over, columns in groupby(column.over for column in table.columns):
        span = len(list(columns))
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{escaped(over)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + span - 1}}}"] * bool(over)
        first += span
    return [_line(cells), "".join(rules)] if rules else []


def _row(cells: Sequence[Entry]) -> list[str]:
    label, *figures = cells
    top = _line([escaped(label.text), *map(_figure, figures)])
    if not any(entry.below for entry in cells):
        return [top]
    below = [rf"{{\scriptsize {_signed(entry.below)}}}" if entry.below else "" for entry in cells]
    return [top + "[-2pt]", _line(below) + "[2pt]"]


def _figure(entry: Entry) -> str:
    text = rf"\textbf{{{_signed(entry.text)}}}" if entry.best else _signed(entry.text)
    return text + r"\rlap{$^*$}" * entry.significant


def _signed(text: str) -> str:
    return _MINUS.sub("$-$", escaped(text))


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
