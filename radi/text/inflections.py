"""The inflected forms of concepts, and which concepts a sentence uses."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

_WORD = re.compile(r"\w+")
_OPEN_CLASSES = ("NOUN", "VERB", "ADJ")


@lru_cache(maxsize=100_000)
def forms(concept: str) -> tuple[str, ...]:
    """`concept` in lower case, followed by its other inflected forms."""
    import lemminflect  # Slow to import, as it brings in spaCy.

    word = concept.lower()
    tables = [lemminflect.getAllInflections(word, upos) for upos in _OPEN_CLASSES]
    if not any(tables) and word.isalpha() and not lemminflect.getAllLemmas(word):
        tables = [lemminflect.getAllInflectionsOOV(word, upos) for upos in ("NOUN", "VERB")]
    found = {form for table in tables for spellings in table.values() for form in spellings}
    return (word, *sorted(form for form in found - {word} if _WORD.fullmatch(form)))


@lru_cache(maxsize=500_000)
def lemmas(word: str) -> tuple[str, ...]:
    """The dictionary forms that a lower-case `word` may have; the word itself if unknown."""
    import lemminflect

    table = lemminflect.getAllLemmas(word)
    return tuple(sorted({lemma for found in table.values() for lemma in found})) or (word,)


def coverage(concepts: Sequence[str], sentence: str) -> float:
    """The share of `concepts` with an inflected form in `sentence`; 1 when there are none."""
    if not concepts:
        return 1.0
    words = set(_WORD.findall(sentence.lower()))
    used = sum(
        all(not words.isdisjoint(forms(part)) for part in _WORD.findall(concept))
        for concept in concepts
    )
    return used / len(concepts)
