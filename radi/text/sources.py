"""Which words of an output its passages supplied."""

from __future__ import annotations

from collections.abc import Sequence

from radi.text.inflections import forms
from radi.text.words import FUNCTION_WORDS, split_words


def from_passages(
    words: Sequence[str], concepts: Sequence[str], passages: Sequence[str]
) -> list[bool]:
    """Whether each word is a content word that a passage has and the concepts do not."""
    given = {form for concept in concepts for form in forms(concept)}
    offered = {word for passage in passages for word in split_words(passage) if word[0].isalnum()}
    offered -= given | FUNCTION_WORDS
    return [not offered.isdisjoint(split_words(word)) for word in words]
