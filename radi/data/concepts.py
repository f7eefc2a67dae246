"""Concept sets as people write them."""

from __future__ import annotations

import re
import unicodedata

_SEPARATORS = re.compile(r"[\s,;#|\[\](){}\"\u201c\u201d\uff0c\u3001\u200b]+")
_PART_OF_SPEECH = re.compile(r"(?<=.)_[nv]$")


def parse_concepts(text: str) -> tuple[str, ...]:
    """Lower-case concepts from `dog catch`, `Dog, catch`, `dog_N#catch_V` or `['dog', 'catch']`."""
    composed = unicodedata.normalize("NFC", text).lower()
    words = (word.strip("'\u2018\u2019.!?") for word in _SEPARATORS.split(composed))
    return tuple(_PART_OF_SPEECH.sub("", word) for word in words if word)
