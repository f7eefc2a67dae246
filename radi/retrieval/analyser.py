"""English index terms, after Lucene: words less possessives and stop words, Porter-stemmed."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from functools import lru_cache

import Stemmer

ANALYSER = "english-porter-1"
"""Recorded in every index. A change to `terms` needs a new name."""

STOP_WORDS = frozenset(
    """a an and are as at be but by for if in into is it no not of on or such that the their
    then there these they this to was will with""".split()  # noqa: SIM905
)

_IDEOGRAPH = r"\u3040-\u309f\u3400-\u9fff"
_RUN = rf"(?:[^\W{_IDEOGRAPH}]|[\u0300-\u036f])+"
_BETWEEN_LETTERS = r"(?<=[^\W\d_])['.:](?=[^\W\d_])"
_BETWEEN_DIGITS = r"(?<=\d)['.,;](?=\d)"
_WORD = re.compile(rf"[{_IDEOGRAPH}]|{_RUN}(?:(?:{_BETWEEN_LETTERS}|{_BETWEEN_DIGITS}){_RUN})*")
_STEMMER = Stemmer.Stemmer("porter", 0)


def terms(text: str) -> list[str]:
    found = _WORD.findall(unicodedata.normalize("NFC", text).lower().replace("\u2019", "'"))
    words = (word.removesuffix("'s") for word in found)
    # Lucene leaves words of one or two letters alone.
    return [
        _STEMMER.stemWord(word) if len(word) > 2 else word
        for word in words
        if word not in STOP_WORDS
    ]


@lru_cache(maxsize=1 << 18)
def term_key(term: str) -> int:
    """A 64-bit name for a term, so that an index opens without loading a vocabulary."""
    digest = hashlib.blake2b(term.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
