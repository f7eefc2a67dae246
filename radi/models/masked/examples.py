"""What a backbone learns from: each question with one answer, and passages that bear it out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from radi.config.schema import Config
from radi.data.documents import chunked
from radi.data.order import PairOrder
from radi.data.records import Example, Passage
from radi.runs.fingerprint import derive_seed


def with_evidence(
    question: Example, hits: Sequence[Passage], answers: Sequence[str], config: Config
) -> Example:
    """The question with the shortest of `answers` that its own context holds, else the first.

    Where retrieval missed that chunk of the context, it takes the place of the last hit, at any
    rank. Otherwise the model would be taught to guess.
    """
    own = list(chunked(question.passages, config.retrieval.chunk_characters))
    for answer in sorted(answers, key=len):
        if holders := [chunk for chunk in own if _places(answer, chunk.text)]:
            evidence = max(holders, key=lambda chunk: _shared_words(question.text, chunk.text))
            if hits and all(hit.text != evidence.text for hit in hits):
                kept = list(hits[: config.retrieval.top_k - 1])
                kept.insert(derive_seed(question.text) % (len(kept) + 1), evidence)
                hits = kept
            return Example(text=question.text, references=(answer,), passages=tuple(hits))
    return Example(text=question.text, references=(answers[0],), passages=tuple(hits))


def with_excerpt(example: Example, words: int) -> Example:
    """One short passage around the answer, which may stand anywhere in it."""
    answer = example.references[0]
    rng = np.random.default_rng(derive_seed(example.text))
    excerpts = []
    for passage in example.passages:
        for start, end in _places(answer, passage.text):
            before, after = re.findall(r"\S+\s*", passage.text[:start]), passage.text[end:]
            after_words = re.findall(r"\s*\S+", after)
            room = max(words - len(answer.split()), 0)
            left = min(len(before), max(int(rng.integers(room + 1)), room - len(after_words)))
            parts = [*before[len(before) - left :], answer, *after_words[: room - left]]
            excerpts.append(replace(passage, text="".join(parts)))
    if not excerpts:
        return example
    best = max(excerpts, key=lambda excerpt: _shared_words(example.text, excerpt.text))
    return replace(example, passages=(best,))


class AnswerOrder:
    """Excerpts for the first `masked.tuning.excerpt_share` of the steps, then whole passages."""

    def __init__(
        self, examples: Sequence[Example], config: Config, length: Callable[[Example], int]
    ) -> None:
        tuning = config.masked.tuning
        self._excerpt_steps = round(tuning.excerpt_share * config.train.steps)
        self._whole = self._excerpts = PairOrder(examples, config, length)
        if self._excerpt_steps:
            excerpts = [with_excerpt(example, tuning.excerpt_words) for example in examples]
            self._excerpts = PairOrder(excerpts, config, length)

    def examples_at(self, step: int) -> list[Example]:
        return (self._excerpts if step < self._excerpt_steps else self._whole).examples_at(step)


def _places(answer: str, text: str) -> list[tuple[int, int]]:
    """Where `text` has the answer as whole words."""
    places, start = [], text.find(answer)
    while start >= 0:
        end = start + len(answer)
        if not (text[:start][-1:].isalnum() or text[end : end + 1].isalnum()):
            places.append((start, end))
        start = text.find(answer, start + 1)
    return places


def _shared_words(question: str, text: str) -> int:
    return len(set(_words(question)).intersection(_words(text)))


def _words(text: str) -> Iterable[str]:
    return re.findall(r"\w+", text.lower())
