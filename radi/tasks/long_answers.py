"""Long answers, derived from short ones: the sentences of the context that give the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from radi.data.records import Example
from radi.metrics.drift import sentences_of
from radi.text.spans import spans_of


def most_words(least: int) -> int:
    """A bound, so that one canvas suits all the answers."""
    return least * 4 // 3


def with_long_answers(questions: Sequence[Example], least: int) -> list[Example]:
    """Those of the questions that have one, with it as their only reference."""
    split = cache(_sentence_spans)
    derived = []
    for question in questions:
        # With several such sentences, nothing says which is the evidence.
        holders = [
            (passage.text, split(passage.text)[at:])
            for passage in question.passages
            for at, (start, end) in enumerate(split(passage.text))
            if any(spans_of(answer, passage.text[start:end]) for answer in question.references)
        ]
        if len(holders) == 1 and (answer := _opening(*holders[0], least)):
            derived.append(replace(question, references=(answer,)))
    return derived


def _opening(text: str, sentences: Sequence[tuple[int, int]], least: int) -> str | None:
    """The first two sentences, and as many more as `least` words take."""
    for _, end in sentences[1:]:
        opening = text[sentences[0][0] : end]
        if (words := len(opening.split())) >= least:
            return opening if words <= most_words(least) else None
    return None


def _sentence_spans(text: str) -> list[tuple[int, int]]:
    spans, end = [], 0
    for sentence in sentences_of(text):
        start = text.find(sentence, end)
        spans.append((start, end := start + len(sentence)))
    return spans
