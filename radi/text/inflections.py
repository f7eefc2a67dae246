"""Words by lemma: covered concepts, repeats, and what an output took from its passages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import regex

from radi.text.words import FUNCTION_WORDS, UNSPACED, composed, split_words

_WORD = regex.compile(r"\w+")  # Unlike re's, it keeps combining marks.
_OPEN_CLASSES = ("NOUN", "VERB", "ADJ")
_SHORT_WORDS = frozenset(
    "a i am an as at be by do go he if in is it me my no of on or so to tv up us we".split()  # noqa: SIM905
)
_NOT_INFLECTED = frozenset(
    """above against all among because below beneath beside between both but few five four from
    inside many one outside six several someone something themselves himself herself itself three
    toward towards two until upon whom whose within without""".split()  # noqa: SIM905
)


@lru_cache(maxsize=100_000)
def forms(concept: str) -> tuple[str, ...]:
    """`concept` in lower case, followed by its other inflected forms."""
    import lemminflect  # Slow to import, as it brings in spaCy.

    word = concept.lower()
    if " " in word:
        start, _, last = word.rpartition(" ")
        return tuple(f"{start} {form}" for form in forms(last))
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


@lru_cache(maxsize=100_000)
def is_english(word: str) -> bool:
    """Whether a lower-case `word` is in the dictionary, and so no mere piece of one."""
    import lemminflect

    if len(word) < 3:
        return word in _SHORT_WORDS
    return word in FUNCTION_WORDS or word in _NOT_INFLECTED or bool(lemminflect.getAllLemmas(word))


def concept_forms(concepts: Sequence[str]) -> set[str]:
    """Every form of every word of the `concepts`."""
    return {form for word in " ".join(concepts).split() for form in forms(word)}


def coverage(concepts: Sequence[str], sentence: str) -> float:
    """The share of `concepts` with an inflected form in `sentence`; 1 when there are none."""
    if not concepts:
        return 1.0
    text = composed(sentence).lower()
    words = set(_WORD.findall(text))

    def is_used(word: str) -> bool:
        return word in text if UNSPACED.search(word) else not words.isdisjoint(forms(word))

    used = sum(all(map(is_used, _WORD.findall(concept))) for concept in concepts)
    return used / len(concepts)


def repeated_content_words(sentence: str) -> int:
    """How many content words share a lemma with an earlier one: 1 in "dogs chase a dog"."""
    seen: set[str] = set()
    repeats = 0
    for word in split_words(sentence):
        if word[0].isalpha() and word not in FUNCTION_WORDS:
            if not seen.isdisjoint(lemmas(word)):
                repeats += 1
            seen.update(lemmas(word))
    return repeats


def from_passages(
    words: Sequence[str], concepts: Sequence[str], passages: Sequence[str]
) -> list[bool]:
    """Whether each word is a content word that a passage has and the concepts do not."""
    offered = {word for passage in passages for word in split_words(passage) if word[0].isalnum()}
    offered -= concept_forms(concepts) | FUNCTION_WORDS
    return [not offered.isdisjoint(split_words(word)) for word in words]
