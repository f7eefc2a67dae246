"""Words that a sentence uses more than once."""

from __future__ import annotations

from radi.text.inflections import lemmas
from radi.text.words import FUNCTION_WORDS, split_words


def repeated_content_words(sentence: str) -> int:
    """How many content words share a lemma with an earlier one: 1 in "dogs chase a dog"."""
    seen: set[str] = set()
    repeats = 0
    for word in split_words(sentence):
        if word[0].isalpha() and word not in FUNCTION_WORDS:
            repeats += not seen.isdisjoint(lemmas(word))
            seen.update(lemmas(word))
    return repeats
