"""Templates such as "A boy ... in the _ park.", and the words that they and a length count."""

from __future__ import annotations

import re
from collections.abc import Sequence

import regex

from radi.text.words import composed

GAP, ONE_WORD = "...", "_"
"""A gap takes one word or more."""
_GAPS = re.compile(r"(?:\s*(?:\.{3,}|\u2026))+")
_BLANK = re.compile(r"(?<!\w)_+(?!\w)")
_WORD = regex.compile(r"[^\W_](?:\S*[^\W_])?")


def words_of(text: str) -> list[str]:
    """What stands between spaces, without the marks around it: "dog's" and "1,000" are one."""
    return _WORD.findall(composed(text))


def template_parts(template: str) -> list[str]:
    """Gaps, and what stands between spaces as it was typed, without a closing full stop."""
    spaced = _BLANK.sub(f" {ONE_WORD} ", _GAPS.sub(f" {GAP} ", composed(template)))
    parts = spaced.split()
    if parts and parts[-1] != GAP:
        parts[-1] = parts[-1].removesuffix(".")
    return [part for part in parts if part]


def fewest_words(parts: Sequence[str]) -> int:
    return sum(part in (GAP, ONE_WORD) or bool(words_of(part)) for part in parts)


def fits(template: str, text: str) -> bool:
    """Whether `text` has the template's words in their places, whatever their case and marks."""
    words, reached = words_of(text.casefold()), {0}
    for part in template_parts(template.casefold()):
        fixed = words_of(part)
        if part == GAP:
            reached = set(range(min(reached, default=len(words)) + 1, len(words) + 1))
        elif part == ONE_WORD:
            reached = {at + 1 for at in reached}
        elif fixed:
            reached = {at + 1 for at in reached if words[at : at + 1] == fixed}
    return len(words) in reached
