"""Finding the references that a passage copies or nearly copies.

It copies one that it contains, apart from case, punctuation, spaces and Unicode form. It nearly
copies one whose set of words is nearly that of the passage, or of one of its sentences.
"""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import accumulate, combinations
from typing import NamedTuple

import regex

from radi.text.words import UNSPACED

_KEY_WORDS = 3
_MOST_WORDS = 24
"""A longer reference would have too many keys of several words."""
_FEWEST_WORDS = 4
"""A shorter reference, such as "Yes", is contained in anything, so only equality counts."""
_KEY_LETTERS = 12
_RUN = regex.compile(
    rf"{UNSPACED.pattern}|[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED.pattern}]+", regex.V1
)
_PUNCTUATION = regex.compile(r"[^\w\s]")
_SPLIT_CLITIC = regex.compile(r" (?=n ?['\u2019] ?t\b)| ?['\u2019] ?(?=(?:s|re|ve|ll|d|m|t)\b)")
_SENTENCE_BREAK = regex.compile(r"""(?<=[.!?]["')\u201d]?)\s+|[\t\n]""")


def nearly_equal(first: Set[str], second: Set[str]) -> bool:
    """Whether two word sets have a Jaccard similarity of 0.8 or more."""
    shared = len(first & second)
    return shared > 0 and 5 * shared >= 4 * (len(first) + len(second) - shared)


class Normalised:
    """A text in the forms in which it is compared."""

    __slots__ = ("boundaries", "is_short", "letters", "sentences", "words")

    def __init__(self, text: str) -> None:
        text = _SPLIT_CLITIC.sub("", unicodedata.normalize("NFKC", text).lower())
        runs = _RUN.findall(text)
        self.letters = "".join(runs)
        self.boundaries = frozenset(accumulate(map(len, runs), initial=0))
        # In a script without spaces, a word has about two characters.
        self.is_short = len(runs) - len(UNSPACED.findall(text)) / 2 < _FEWEST_WORDS
        parts = [
            frozenset(_PUNCTUATION.sub("", part).split()) for part in _SENTENCE_BREAK.split(text)
        ]
        self.words = parts[0] if len(parts) == 1 else frozenset().union(*parts)
        self.sentences = {self.words, *parts}

    def leaks(self, reference: Normalised) -> bool:
        """Whether it copies or nearly copies `reference`."""
        parts = [self.words] if reference.is_short else self.sentences
        return self._copies(reference) or any(nearly_equal(part, reference.words) for part in parts)

    def _copies(self, reference: Normalised) -> bool:
        wanted = reference.letters
        if reference.is_short:
            return bool(wanted) and wanted == self.letters
        return wanted in self.letters and any(
            start + len(wanted) in self.boundaries and self.letters.startswith(wanted, start)
            for start in self.boundaries
        )


class Copy(NamedTuple):
    reference: int
    exact: bool


class CopyFinder:
    """An index over references, fast enough to stream a corpus through.

    Copies are looked up by their first letters, wherever a word of the passage begins.

    Of two nearly equal sets, each has at most a fifth of its words to itself. So their k rarest
    shared words are among each one's rarest fifth plus k, and only those are indexed and looked
    up. Keys of several words stay selective however many references there are.
    """

    def __init__(self, references: Iterable[str]) -> None:
        self._references = list(map(Normalised, references))
        self._sets = [reference.words for reference in self._references]
        self._spelled: dict[str, list[int]] = defaultdict(list)
        for position, reference in enumerate(self._references):
            self._spelled[reference.letters].append(position)
        long = [reference.letters for reference in self._references if not reference.is_short]
        self._key_letters = min([_KEY_LETTERS, *map(len, long)])
        self._sizes: dict[str, set[int]] = defaultdict(set)
        for letters in long:
            self._sizes[letters[: self._key_letters]].add(len(letters))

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

    def find(self, text: str | Normalised) -> list[Copy]:
        """The references, by position, that `text` copies or nearly copies."""
        passage = Normalised(text) if isinstance(text, str) else text
        found = dict.fromkeys(self._near_copies(passage), False)
        found |= dict.fromkeys(self._copies(passage), True)
        return [Copy(*copy) for copy in sorted(found.items())]

    def _copies(self, passage: Normalised) -> Iterator[int]:
        letters = passage.letters
        if letters:
            yield from self._spelled.get(letters, ())
        for start in passage.boundaries:
            for size in self._sizes.get(letters[start : start + self._key_letters], ()):
                if start + size in passage.boundaries:
                    spelled = self._spelled.get(letters[start : start + size], ())
                    yield from (at for at in spelled if not self._references[at].is_short)

    def _near_copies(self, passage: Normalised) -> Iterator[int]:
        for words in passage.sentences:
            suspects: set[int] = set()
            for length in self._key_lengths.get(len(words), ()):
                suspects.update(*filter(None, map(self._holders.get, self._keys(words, length))))
            for at in suspects:
                whole = words == passage.words or not self._references[at].is_short
                if whole and nearly_equal(words, self._sets[at]):
                    yield at

    def _keys(self, words: Set[str], length: int) -> Iterable[tuple[int, ...]]:
        known = sorted([rank for rank in map(self._rank.get, words) if rank is not None])
        # Words that no reference has are the rarest, and take up the first places.
        places = len(words) // 5 + length - (len(words) - len(known))
        return combinations(known[: max(places, 0)], length)


def _key_length(size: int) -> int:
    return _KEY_WORDS if _KEY_WORDS <= size <= _MOST_WORDS else 1
