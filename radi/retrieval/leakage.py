"""Keeping references, and repeats of a sentence, out of an example's hits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radi.retrieval.base import PassageReader, Ranking
from radi.text.copies import CopyFinder, Normalised

VERSION = 2
"""Of the filter's rule, in the names of cached hits."""


class _Sentence(NamedTuple):
    normalised: Normalised
    blocked: bool


class LeakFilter:
    """Judges each passage once, and only when an example gets as far as needing it."""

    def __init__(self, read: PassageReader, blocked_references: Sequence[str]) -> None:
        self._read = read
        self._blocked = CopyFinder(blocked_references)
        self._texts: dict[int, str] = {}
        self._sentences: dict[int, _Sentence] = {}

    def prepare(self, rankings: Sequence[Ranking]) -> None:
        """Read the passages of these rankings together, which is quicker than one by one."""
        hit = {position for ranking in rankings for position in ranking.positions.tolist()}
        new = sorted(position for position in hit if position not in self._texts)
        texts = (passage.text for passage in self._read(new))
        self._texts.update(zip(new, texts, strict=True))

    def texts(self, ranking: Ranking) -> list[str]:
        return [self._texts[position] for position in ranking.positions.tolist()]

    def count_blocked(self, ranking: Ranking, depth: int) -> int:
        return sum(self._sentence(at).blocked for at in ranking.positions[:depth].tolist())

    def keep(self, ranking: Ranking, own_references: Sequence[str], count: int) -> Ranking:
        """The first `count` hits that are not blocked, repeated or an own reference."""
        own = list(map(Normalised, own_references))
        kept: dict[str, int] = {}
        for rank, position in enumerate(ranking.positions.tolist()):
            if len(kept) == count:
                break
            text, blocked = self._sentence(position)
            if not (blocked or text.letters in kept or any(map(text.leaks, own))):
                kept[text.letters] = rank
        ranks = np.fromiter(kept.values(), np.intp)
        return Ranking(ranking.positions[ranks], ranking.scores[ranks])

    def _sentence(self, position: int) -> _Sentence:
        if position not in self._sentences:
            text = Normalised(self._texts[position])
            self._sentences[position] = _Sentence(text, bool(self._blocked.find(text)))
        return self._sentences[position]
