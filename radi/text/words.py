"""Splitting text into words, joining them, and the form in which two sentences are the same."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

_LETTERS = r"\p{L}\p{N}\p{M}_"  # re's \w lacks the combining marks.

_CLITIC = r"'(?:s|re|ve|ll|d|m)\b"
_TOKEN = regex.compile(rf"{_CLITIC}|\d+(?:[.,:]\d+)+|[{_LETTERS}]+(?:-[{_LETTERS}]+|'t\b)*|\S")
_SPACING = [
    (re.compile(r" ?' (s|re|ve|ll|d|m|t)\b"), r"'\1"),
    (re.compile(rf" ({_CLITIC}|n't\b)"), r"\1"),
    (re.compile(r"\bo ' (?=\w)"), "o'"),
    (re.compile(r"(?<!s )(?<!\S)' ([^']*) '(?!\S)"), r"'\1'"),
    (re.compile(r"(?<=\ws) '(?!\S)"), "'"),
    (re.compile(r"(?<=\w) ([-/]) (?=\w)"), r"\1"),
    (re.compile(r'" ([^"]*) "'), r'"\1"'),
    (re.compile(r" ([.,;:!?%)\]])"), r"\1"),
    (re.compile(r"([(\[$]) "), r"\1"),
    (re.compile(r"([,;:])[,;:]+"), r"\1"),
    (re.compile(r"^[.,;:!?\- ]+|[,;:\- ]+(?=[.!?]*$)"), ""),
    (re.compile(r"\.+$"), "."),
]
_NEEDS_CAPITAL = re.compile(r"(?:^\W*|[.!?] )\w|\bi\b(?![.-]\w)")

NGrams = list[Counter[tuple[str, ...]]]
FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each every another other no not and or but so as
    if then than while when where who which what of in on at to for from with by into onto over
    under up down out off about around through across along behind near next before after during
    is are was were be been being am has have had having do does did will would can could i you
    he she it we they me him her us them my your his its our their there here very s""".split()  # noqa: SIM905
)
UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words."""
_NEITHER_WORD_NOR_SPACE = regex.compile(rf"[^{_LETTERS}\s]")

GLUE = "\uffed"
"""Marks a side of a punctuation mark that has no space, so that a text can be joined exactly."""
GLUING = {r"(?<=[^\w\s])(?=\S)": f"{GLUE} ", r"(?<=\w)(?=[^\w\s])": f" {GLUE}"}


def split_words(text: str, keep_case: bool = False) -> list[str]:
    """Lower-case words and punctuation marks, without the closing full stop."""
    text = unicodedata.normalize("NFC", text).replace("\u2019", "'")
    words = _TOKEN.findall(text if keep_case else text.lower())
    while words and words[-1] == ".":
        words.pop()
    return words


def split_verbatim(text: str) -> list[str]:
    """Words and marks as they are written, with `GLUE`."""
    for place, replacement in GLUING.items():
        text = re.sub(place, replacement, text)
    return text.split()


def join_verbatim(words: Iterable[str]) -> str:
    return re.sub(f" ?{GLUE}+ ?", "", " ".join(words))


def written_as_a_sentence(text: str) -> bool:
    """Whether it has a capital at the start and a closing mark on its last word."""
    text = text.strip()
    return text[:1].isupper() and re.search(r"\S[.!?]$", text) is not None


def write_sentence(words: Iterable[str]) -> str:
    """Join words and marks: spaced, capitalised and closed. No words give an empty string."""
    text = " ".join(words)
    for pattern, replacement in _SPACING:
        text = pattern.sub(replacement, text)
    if not any(character.isalnum() for character in text):
        return ""
    text = _NEEDS_CAPITAL.sub(lambda match: match.group().upper(), text)
    return text if text.rstrip('")').endswith((".", "!", "?")) else text + "."


def composed(text: str) -> str:
    """In NFC and without outer space, so that texts which look the same score the same."""
    return unicodedata.normalize("NFC", text).strip()


def source_key(text: str) -> str:
    """The form in which two sources are the same: as they look, whatever their bytes."""
    return " ".join(composed(text).split())


def normalised_words(text: str) -> list[str]:
    """The words of `text`, lower-cased and with all punctuation deleted."""
    return _NEITHER_WORD_NOR_SPACE.sub("", composed(text).lower()).split()


def normalise(text: str) -> str:
    return " ".join(normalised_words(text))


def ngrams(words: Sequence[str], order: int) -> list[tuple[str, ...]]:
    return [tuple(words[at : at + order]) for at in range(len(words) - order + 1)]


def ngram_counts(words: Sequence[str]) -> NGrams:
    """Of the 1- to 4-grams."""
    return [Counter(ngrams(words, order)) for order in range(1, 5)]
