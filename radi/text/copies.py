"""Finding the references that a sentence copies or nearly copies."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from itertools import combinations
from typing import NamedTuple

from radi.text.words import normalised_words

_KEY_WORDS = 3
_MOST_WORDS = 24
"""A longer reference would have too many keys of several words."""


def nearly_equal(first: Set[str], second: Set[str]) -> bool:
    """Whether two word sets have a Jaccard similarity of 0.8 or more."""
    shared = len(first & second)
    return shared > 0 and 5 * shared >= 4 * (len(first) + len(second) - shared)


class Copy(NamedTuple):
    reference: int
    exact: bool


class CopyFinder:
    """An index over references, fast enough to stream a corpus through.

    Of two nearly equal sets, each has at most a fifth of its words to itself. So their k rarest
    shared words are among each one's rarest fifth plus k, and only those are indexed and looked
    up. Keys of several words stay selective however many references there are.
    """

    def __init__(self, references: Iterable[str]) -> None:
        self._words = [normalised_words(reference) for reference in references]
        self._sets = [frozenset(words) for words in self._words]
        counts = Counter(word for words in self._sets for word in words)
        by_rarity = sorted(counts, key=lambda word: (counts[word], word))
        self._rank = {word: rank for rank, word in enumerate(by_rarity)}
        self._holders: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for position, words in enumerate(self._sets):
            for key in self._keys(words, _key_length(len(words))):
                self._holders[key].append(position)
        # A near copy has between four fifths and five fourths as many words.
        self._key_lengths: dict[int, set[int]] = defaultdict(set)
        for size in set(map(len, self._sets)):
            for near in range((4 * size + 4) // 5, 5 * size // 4 + 1):
                self._key_lengths[near].add(_key_length(size))

    def find(self, text: str) -> list[Copy]:
        """The references, by position, that `text` copies or nearly copies."""
        words = normalised_words(text)
        distinct = frozenset(words)
        suspects: set[int] = set()
        for length in self._key_lengths.get(len(distinct), ()):
            suspects.update(*filter(None, map(self._holders.get, self._keys(distinct, length))))
        return [
            Copy(position, words == self._words[position])
            for position in sorted(suspects)
            if nearly_equal(distinct, self._sets[position])
        ]

    def _keys(self, words: Set[str], length: int) -> Iterable[tuple[int, ...]]:
        known = sorted([rank for rank in map(self._rank.get, words) if rank is not None])
        # Words that no reference has are the rarest, and take up the first places.
        places = len(words) // 5 + length - (len(words) - len(known))
        return combinations(known[: max(places, 0)], length)


def _key_length(size: int) -> int:
    return _KEY_WORDS if _KEY_WORDS <= size <= _MOST_WORDS else 1
