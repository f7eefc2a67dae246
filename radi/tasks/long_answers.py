"""Long answers, derived from short ones: the sentences of the context that give the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from radi.config.schema import Config
from radi.console import notice
from radi.data.documents import chunked
from radi.data.questions import path_of
from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics.drift import sentences_of
from radi.text.spans import spans_of


def most_words(least: int) -> int:
    """A bound, so that one canvas suits all the answers."""
    return least * 4 // 3


def derive_split(questions: Sequence[Example], split: str, config: Config) -> list[Example]:
    """The questions of a split for which `qa.long_answer_words` gives an answer."""
    path, least = path_of(config.data, split), config.qa.long_answer_words or 0
    derived = with_long_answers(questions, least)
    if split == "train":  # Past its chunk, an answer would teach the model to invent.
        derived = [one for one in derived if _fits_a_chunk(one, config.retrieval.chunk_characters)]
    if not derived:
        lack = f"no answer starts two or more sentences of {least} to {most_words(least)} words"
        if not any(question.passages for question in questions):
            lack = "the questions have no context to take long answers from"
        keys = "data.train_path and data.path" if split == "train" else "data.path"
        raise RadiError(f"{path}: {lack}; set {keys}, or change qa.long_answer_words")
    notice(f"{path}: derived long answers for {len(derived):,} of {len(questions):,} questions.")
    return derived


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
        answer = _opening(*holders[0], least) if len(holders) == 1 else None
        if answer:
            derived.append(replace(question, references=(answer,)))
    return derived


def _fits_a_chunk(question: Example, characters: int | None) -> bool:
    chunks = chunked(question.passages, characters)
    return any(question.references[0] in chunk.text for chunk in chunks)


def _opening(text: str, sentences: Sequence[tuple[int, int]], least: int) -> str | None:
    """The first two sentences, and as many more as `least` words take."""
    for _, end in sentences[1:]:
        opening = text[sentences[0][0] : end]
        words = len(opening.split())
        if words >= least:
            return opening if words <= most_words(least) else None
    return None


def _sentence_spans(text: str) -> list[tuple[int, int]]:
    spans, end = [], 0
    for sentence in sentences_of(text):
        start = text.find(sentence, end)
        end = start + len(sentence)
        spans.append((start, end))
    return spans
