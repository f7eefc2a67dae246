"""A template and a length as an automaton over tokens, which accepts only whole words.

A gap takes dictionary words of one token, and the input's and the passages' words of any number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from radi.data.records import Example
from radi.diffusion.guidance import Automaton
from radi.errors import RadiError
from radi.text.inflections import concept_forms, coverage, forms, is_english
from radi.text.templates import GAP, ONE_WORD, fewest_words, words_of

ANY_FIRST_WORD, ANY_WORD = -2, -1
"""In place of an edge's token."""
START, FINAL = 0, 1


@dataclass
class Spelling:
    """How a tokenizer writes a sentence: `opening`, its words, a full stop, and `closing`."""

    encode: Callable[[str], list[int]]
    piece: Callable[[int], str]
    """A token's text, with a space before it if it begins a word."""
    opening: Sequence[int]
    closing: Sequence[int]
    longest: int
    """The most tokens of a sentence, with its opening and closing."""
    first_space: str = ""
    full_stop: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.encode, self.piece = cache(self.encode), cache(self.piece)
        self._masks: dict[int, Tensor] = {}
        self.full_stop = self.encode("dog.")[len(self.encode("dog")) :]

    def of(self, word: str, first: bool = False) -> list[int]:
        if first:
            return self.encode(self.first_space + word)
        return self.encode(f" {word}" if words_of(word) else word)

    def word_classes(self, token: int) -> tuple[bool, bool]:
        """Whether it can be a sentence's first word, and whether a later one."""
        text = self.piece(token)
        whole = is_english(text.strip().lower())
        return whole, whole and text.startswith(" ")

    def word_masks(self, size: int) -> Tensor:
        """(2, size): the `word_classes` of a whole vocabulary."""
        if size not in self._masks:
            self._masks[size] = torch.tensor(list(map(self.word_classes, range(size)))).T
        return self._masks[size]

    def banned_tokens(self, words: Iterable[str]) -> set[int]:
        """Of a word of several tokens, the longest: the others begin and end other words too."""
        spellings = (
            self.of(text, first)
            for word in words
            for text in (word, word.capitalize())
            for first in (False, True)
        )
        return {max(ids, key=lambda one: len(self.piece(one).strip())) for ids in spellings if ids}

    def pieces_of_unsaid(self, example: Example, text: str) -> list[int]:
        """For each word of a concept that `text` lacks, the fewest tokens that a form takes."""
        unsaid = (word for word in " ".join(example.concepts).split() if coverage([word], text) < 1)
        return [min(len(self.of(form)) for form in forms(word)) for word in unsaid]


class Edge(NamedTuple):
    start: int
    end: int
    token: int
    word: str = ""
    """What it adds to the output, as it was typed."""


class Pattern:
    """Its states say how many of the template's parts, and of the length's words, are written."""

    def __init__(self, example: Example, spelling: Spelling) -> None:
        self._example, self._spelling = example, spelling
        self._new_states = count(FINAL + 1)
        self.edges: list[Edge] = []
        parts, length = example.constraints.parts, example.constraints.length
        if max(length, fewest_words(parts)) <= spelling.longest:
            self._add_parts(parts, length)
        self._leaving: dict[int, list[Edge]] = defaultdict(list)
        for edge in self.edges:
            self._leaving[edge.start].append(edge)
        if not self.token_counts:
            raise RadiError(
                f"this model writes at most {spelling.longest} tokens, which is too few for the "
                f"template or length of '{example.query[:60]}'; ask for a shorter sentence"
            )

    @cached_property
    def token_counts(self) -> list[int]:
        """Those that an accepted sentence can have."""
        states, counts = {START}, []
        for number in range(1, self._spelling.longest + 1):
            states = {edge.end for state in states for edge in self._leaving[state]}
            if FINAL in states:
                counts.append(number)
        return counts

    def tokens_for(self, words: int, spare: int = 0) -> int:
        """For a sentence of so many `words` that has all concepts, with `spare` tokens more."""
        spelling, constraints = self._spelling, self._example.constraints
        fixed = [part for part in constraints.parts if part not in (GAP, ONE_WORD)]
        unsaid = spelling.pieces_of_unsaid(self._example, constraints.template)
        free = words - fewest_words(fixed)
        wanted = free + sum(size - 1 for size in unsaid[:free]) + spare + len(self._closing)
        wanted += len(spelling.opening) + sum(len(spelling.of(part)) for part in fixed)
        return min(self.token_counts, key=lambda number: abs(number - wanted))

    def follow(self, tokens: Iterable[int]) -> dict[int, tuple[str, ...]]:
        """The states that `tokens` lead to, each with the words on a way there."""
        reached: dict[int, tuple[str, ...]] = {START: ()}
        for token in tokens:
            first, later = self._spelling.word_classes(token)
            taken = {token}
            if first:
                taken.add(ANY_FIRST_WORD)
            if later:
                taken.add(ANY_WORD)
            text = self._spelling.piece(token).strip()
            reached = {
                edge.end: (*words, edge.word if edge.token == token else text)
                for state, words in reached.items()
                for edge in self._leaving[state]
                if edge.token in taken
            }
        return reached

    def words(self, tokens: Iterable[int]) -> list[str] | None:
        """Of an accepted sentence, with the template's as they were typed."""
        words = self.follow(tokens).get(FINAL)
        return None if words is None else [word for word in words if word]

    def next_tokens(self, tokens: Sequence[int]) -> set[int]:
        """Those after which the sentence can still be finished within the model's limit."""
        room = self._spelling.longest - len(tokens)
        return {
            edge.token
            for state in self.follow(tokens)
            for edge in self._leaving[state]
            if self._tokens_to_go.get(edge.end, room) < room
        }

    def automaton(self, columns: Mapping[int, int], classes: Tensor) -> Automaton:
        """Over a vocabulary in which each token has one of the `columns`."""
        size = classes.shape[1]
        labels = {ANY_FIRST_WORD: size, ANY_WORD: size + 1}
        edges = [(e.start, e.end, labels.get(e.token) or columns[e.token]) for e in self.edges]
        starts, ends, tokens = torch.tensor(edges, device=classes.device).T
        return Automaton(starts, ends, tokens, classes, 1 + max(edge.end for edge in self.edges))

    @cached_property
    def _closing(self) -> list[int]:
        closed = self._example.constraints.template.rstrip('")').endswith(("!", "?"))
        full_stop = [] if closed else self._spelling.full_stop
        return [*full_stop, *self._spelling.closing]

    @cached_property
    def _tokens_to_go(self) -> dict[int, int]:
        """The fewest, from each state."""
        distances = {FINAL: 0}
        for distance in range(1, self._spelling.longest):
            nearer = [edge.start for edge in self.edges if edge.end in distances]
            distances = dict.fromkeys(nearer, distance) | distances
        return distances

    def _add_parts(self, parts: Sequence[str], length: int) -> None:
        states: dict[tuple[int, int], int] = defaultdict(lambda: next(self._new_states))
        if not self._closing:
            states[len(parts), length or 1] = FINAL
        if self._spelling.opening:
            self._add_word(START, [states[0, 0]], self._spelling.opening)
        else:
            states[0, 0] = START

        def can_finish(done: int, words: int) -> bool:
            spare = length - words - fewest_words(parts[done:])
            return not length or spare == 0 or (spare > 0 and GAP in parts[done:])

        # Without a length, it matters only whether there has been a word yet.
        for done, part in enumerate(parts):
            for words in range((length or 1) + 1):
                if (done, words) not in states:
                    continue
                more = words + fewest_words([part])
                more = more if length else min(more, 1)
                onward = (done, done + 1) if part == GAP else (done + 1,)
                ends = [states[to, more] for to in onward if can_finish(to, more)]
                for ids, word in self._words_for(part, first=done == words == 0).items():
                    self._add_word(states[done, words], ends, ids, word)
        if self._closing:
            self._add_word(states[len(parts), length or 1], [FINAL], self._closing)

    def _words_for(self, part: str, first: bool) -> dict[tuple[int, ...], str]:
        if part in (GAP, ONE_WORD):
            return self._first_words if first else self._later_words
        return {tuple(self._spelling.of(part, first)): part}

    def _add_word(self, start: int, ends: list[int], ids: Sequence[int], word: str = "") -> None:
        if not ids:
            raise RadiError(f"this model cannot write '{word}'; leave it out of the template")
        for token in ids[:-1]:
            inner = next(self._new_states)
            self.edges.append(Edge(start, inner, token))
            start = inner
        self.edges += [Edge(start, end, ids[-1], word) for end in ends]

    @cached_property
    def _first_words(self) -> dict[tuple[int, ...], str]:
        return self._gap_words(first=True)

    @cached_property
    def _later_words(self) -> dict[tuple[int, ...], str]:
        return self._gap_words(first=False)

    def _gap_words(self, first: bool) -> dict[tuple[int, ...], str]:
        """Any dictionary word of one token, and those of the example's words that are none."""
        example, spelling = self._example, self._spelling
        texts = [example.query, example.constraints.draft, *(p.text for p in example.passages)]
        words = {*concept_forms(example.concepts), *words_of(" ".join(texts))}
        banned = example.constraints.banned_forms
        found: dict[tuple[int, ...], str] = {(ANY_FIRST_WORD if first else ANY_WORD,): ""}
        for word in sorted(word for word in words if word.lower() not in banned):
            typed = word[0].upper() + word[1:] if first else word
            ids = tuple(spelling.of(typed, first))
            if len(ids) > 1 or (ids and not spelling.word_classes(ids[0])[0 if first else 1]):
                found[ids] = typed
        return found
