"""Canvases for a chosen length, or for a template such as "A boy ... in the park."."""

from __future__ import annotations

import random
import re

from radi.data.records import Example
from radi.errors import RadiError
from radi.models.continuous.model import Canvas
from radi.text.inflections import coverage
from radi.text.words import split_words

_GAP = re.compile(r"(?:\s*(?:\.{3,}|\u2026))+")
_WORDS_FOR_A_CONCEPT = 2
_WORDS_FOR_A_GAP_IN_FREE_TEXT = 4


def canvases_for(
    example: Example, count: int, template: str | None, length: int | None, longest: int, seed: int
) -> list[Canvas]:
    """A canvas for each of `count` candidates. The sizes of the gaps vary among them."""
    parts = [split_words(part, keep_case=True) for part in _GAP.split(template or "...")]
    fixed, gaps = sum(map(len, parts)), len(parts) - 1
    if not gaps:
        raise RadiError(f"the template '{template}' has no gap; write ... where words should go")
    if length is not None and length < fixed + gaps:
        raise RadiError(
            f"sample.length={length} leaves no room in the template's gaps; "
            f"set it to {fixed + gaps} or more"
        )
    if (length or fixed + gaps) > longest:
        raise RadiError(f"this model writes at most {longest} words; ask for a shorter sentence")
    chance = random.Random(seed)
    usual = _usual_room(example, template or "", gaps)
    totals = sorted(range(gaps, longest - fixed + 1), key=lambda room: abs(room - usual))
    canvases = []
    for number in range(count):
        room = length - fixed if length else totals[number % min(len(totals), 6)]
        sizes = [1] * gaps
        for gap in chance.choices(range(gaps), k=room - gaps):
            sizes[gap] += 1
        canvas: Canvas = [*parts[0]]
        for size, part in zip(sizes, parts[1:], strict=True):
            canvas += [*[None] * size, *part]
        canvases.append(canvas)
    return canvases


def _usual_room(example: Example, template: str, gaps: int) -> int:
    if not example.concepts:
        return _WORDS_FOR_A_GAP_IN_FREE_TEXT * gaps
    unsaid = sum(coverage([concept], template) < 1 for concept in example.concepts)
    return _WORDS_FOR_A_CONCEPT * unsaid
