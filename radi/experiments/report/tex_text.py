"""Text for LaTeX, as ASCII that any engine and font encoding takes.

pylatexenc would not do: it writes commands, such as \\k and \\CYRZH, that the default fonts lack.
"""

from __future__ import annotations

import re
import unicodedata

from radi.experiments.report.names import one_line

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
_LONGEST_WORD, _PIECE = 18, 6


def escaped(text: str) -> str:
    """`text` as it is written. A word as long as a path may break, rather than stick out."""
    words = []
    for word in _printable(text).split():
        size = _PIECE if len(word) > _LONGEST_WORD else len(word)
        pieces = (word[start : start + size] for start in range(0, len(word), size))
        words.append(r"\allowbreak{}".join("".join(map(_character, one)) for one in pieces))
    return re.sub("-(?=-)", "-{}", " ".join(words))


def ems(text: str) -> float:
    """About its width in Computer Modern, which is wider than Times, and rather more than less."""

    def width(character: str) -> float:
        if character in " .,:;[]()iljft":
            return 0.36
        if character in "MWm@%…—→":
            return 1.05
        return 0.55 if character.isalnum() and not character.isupper() and character != "w" else 0.8

    return sum(map(width, _printable(text)))


def _printable(text: str) -> str:
    """What pdfLaTeX's fonts lack becomes its code point, as [U+4E2D]."""
    composed = unicodedata.normalize("NFC", one_line(text))
    return "".join(c if _character(c) else f"[U+{ord(c):04X}]" for c in composed)


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if not (letter.isascii() and letter.isalpha() and all(mark in _ACCENTS for mark in marks)):
        return ""
    for mark in marks:
        letter = rf"\{_ACCENTS[mark]}{{{letter}}}"
    return letter
