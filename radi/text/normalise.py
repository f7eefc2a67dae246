"""The form in which two sentences count as the same."""

import re

_NEITHER_WORD_NOR_SPACE = re.compile(r"[^\w\s]")


def normalised_words(text: str) -> list[str]:
    """The words of `text`, lower-cased and with all punctuation deleted."""
    return _NEITHER_WORD_NOR_SPACE.sub("", text.lower()).split()


def normalise(text: str) -> str:
    return " ".join(normalised_words(text))
