"""Index terms, after Lucene's English: words less possessives and stop words, Porter-stemmed."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex
import Stemmer

ANALYSER = "english-porter-2"
"""Recorded in every index. A change to `terms` needs a new name."""
FIRST_ANALYSER = "english-porter-1"
"""That of the first release's indexes, whose queries it must still split.

The same on ASCII. It cuts words at most combining marks, and glues scripts together."""

STOP_WORDS = frozenset(
    """a an and are as at be but by for if in into is it no not of on or such that the their
    then there these they this to was will with""".split()  # noqa: SIM905
)

_IDEOGRAPH = r"\u3040-\u309f\u3400-\u9fff"
_RUN = rf"(?:[^\W{_IDEOGRAPH}]|[\u0300-\u036f])+"
_BETWEEN_LETTERS = r"(?<=[^\W\d_])['.:](?=[^\W\d_])"
_BETWEEN_DIGITS = r"(?<=\d)['.,;](?=\d)"
_WORD = re.compile(rf"[{_IDEOGRAPH}]|{_RUN}(?:(?:{_BETWEEN_LETTERS}|{_BETWEEN_DIGITS}){_RUN})*")
_IN_PAIRS = r"[[\p{Line_Break=SA}\p{scx=Katakana}\p{Hangul}]&&\p{L}]"
_ALONE = r"[[\p{Han}\p{Hiragana}]&&[\p{L}\p{N}]]"
_EUROPEAN = r"[[\p{Latin}\p{Greek}\p{Cyrillic}\p{Common}]&&[\p{L}\p{N}_]]"
_ANY_SCRIPT = regex.compile(
    rf"""(?V1x) (?P<pairs>(?:{_IN_PAIRS}\p{{M}}*)+) | {_ALONE}
    | (?P<european>(?:[{_EUROPEAN}--{_IN_PAIRS}]\p{{M}}*)+)
      (?:(?:{_BETWEEN_LETTERS}|{_BETWEEN_DIGITS})(?&european))*
    | (?:[\p{{L}}\p{{N}}--{_EUROPEAN}--{_IN_PAIRS}--{_ALONE}][\p{{M}}\u200c\u200d]*)+"""
)
_WIDE_OR_NARROW = re.compile("[\uff00-\uffef]+")
_STEMMER = Stemmer.Stemmer("porter", 0)


def terms(text: str, analyser: str = ANALYSER) -> list[str]:
    text = unicodedata.normalize("NFC", text).lower().replace("\u2019", "'")
    found = _WORD.findall(text) if analyser == FIRST_ANALYSER or text.isascii() else _words(text)
    words = (word.removesuffix("'s") for word in found)
    # Lucene leaves words of one or two letters alone.
    return [
        _STEMMER.stemWord(word) if len(word) > 2 else word
        for word in words
        if word not in STOP_WORDS
    ]


def _words(text: str) -> Iterator[str]:
    """A word ends with its script. Where no space ends it, neighbouring letters are paired."""
    text = _WIDE_OR_NARROW.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    for found in _ANY_SCRIPT.finditer(text):
        letters = regex.findall(r"\X", found["pairs"] or "")
        if len(letters) > 1:
            yield from map("".join, pairwise(letters))
        else:
            yield found[0]


@lru_cache(maxsize=1 << 18)
def term_key(term: str) -> int:
    """A 64-bit name for a term, so that an index opens without loading a vocabulary."""
    digest = hashlib.blake2b(term.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
