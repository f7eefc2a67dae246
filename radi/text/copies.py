"""Finding the references that a sentence copies or nearly copies."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from typing import NamedTuple

from radi.text.normalise import normalised_words


def nearly_equal(first: Set[str], second: Set[str]) -> bool:
    """Whether two word sets have a Jaccard similarity of 0.8 or more."""
    shared = len(first & second)
    return shared > 0 and 5 * shared >= 4 * (len(first) + len(second) - shared)


class Copy(NamedTuple):
    reference: int
    exact: bool


class CopyFinder:
    """An index over references, fast enough to stream a corpus through.

    Two nearly equal sets must share one of the rarest fifth of their words, so only those
    words are indexed and looked up.
    """

    def __init__(self, references: Iterable[str]) -> None:
        self._words = [normalised_words(reference) for reference in references]
        self._sets = [frozenset(words) for words in self._words]
        counts = Counter(word for words in self._sets for word in words)
        by_rarity = sorted(counts, key=lambda word: (counts[word], word))
        self._rank = {word: rank for rank, word in enumerate(by_rarity)}
        self._holders: dict[int, list[int]] = defaultdict(list)
        for position, words in enumerate(self._sets):
            for rank in self._rarest(words):
                self._holders[rank].append(position)

    def find(self, text: str) -> list[Copy]:
        """The references, by position, that `text` copies or nearly copies."""
        words = normalised_words(text)
        distinct = frozenset(words)
        suspects = {at for rank in self._rarest(distinct) for at in self._holders.get(rank, ())}
        return [
            Copy(position, words == self._words[position])
            for position in sorted(suspects)
            if nearly_equal(distinct, self._sets[position])
        ]

    def _rarest(self, words: Set[str]) -> list[int]:
        return sorted(self._rank.get(word, -1) for word in words)[: len(words) // 5 + 1]
