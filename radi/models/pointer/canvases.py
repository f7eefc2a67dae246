"""A template and a length as a canvas: a fixed word, or None for a free one, at each position."""

from __future__ import annotations

import random

from radi.data.constraints import Constraints
from radi.text.templates import GAP, ONE_WORD, fewest_words
from radi.text.words import split_words

Canvas = list[str | None]
FREE = -1
"""Stands for None in a canvas of ids."""


def canvas_for(constraints: Constraints, words: int, seed: int) -> Canvas:
    """The words beyond the fewest are shared out among the gaps at random."""
    parts = constraints.parts
    gaps = [at for at, part in enumerate(parts) if part == GAP]
    spare = words - fewest_words(parts)
    widened = random.Random(seed).choices(gaps, k=spare) if spare else []
    canvas: Canvas = []
    for at, part in enumerate(parts):
        if part in (GAP, ONE_WORD):
            canvas += [None] * (1 + widened.count(at))
        else:
            canvas += split_words(part, keep_case=True)
    return canvas
