"""Choosing among candidates: by a reranker's scores, and by the concepts that they cover."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.data.records import Example
from radi.errors import RadiError
from radi.retrieval.base import Ranking
from radi.retrieval.dense.layout import download, model_fingerprint, read_settings
from radi.text.copies import nearly_equal
from radi.text.inflections import coverage
from radi.text.words import FUNCTION_WORDS, normalised_words

if TYPE_CHECKING:
    from radi.retrieval.rerank import Reranker


class Selector:
    """The stage between filtered hits and an example's passages."""

    def __init__(self, config: RetrievalConfig) -> None:
        self._config = config
        self._reranker_folder = download(config.reranker) if config.reranker else None
        if self._reranker_folder:
            classes = read_settings(self._reranker_folder / "config.json").get("architectures")
            if classes and not any("SequenceClassification" in name for name in classes):
                raise RadiError(
                    f"{config.reranker} is not a cross-encoder; name one as the reranker, "
                    "such as cross-encoder/ms-marco-MiniLM-L6-v2"
                )
        self.active = bool(config.reranker) or config.select != "rank"

    @property
    def identity(self) -> object:
        reranker = self._reranker_folder and model_fingerprint(self._reranker_folder)
        return self.active and (reranker, self._config.select, self._config.candidates)

    def candidates(self, count: int) -> int:
        """How many hits it takes to choose `count` passages."""
        return max(count, self._config.candidates) if self.active else count

    def choose(self, example: Example, hits: Ranking, texts: Sequence[str], count: int) -> Ranking:
        scores, ranks = hits.scores, np.arange(len(texts))
        if self._reranker:
            scores = self._reranker.score(query_of(example), texts)
            ranks = np.lexsort((hits.positions, -scores))
        if self._config.select != "rank":
            stop = self._config.select == "cover-stop"
            ranked = [texts[at] for at in ranks.tolist()]
            ranks = ranks[cover(concepts_of(example), ranked, count, stop)]
        return Ranking(hits.positions[ranks[:count]], scores[ranks[:count]])

    @cached_property
    def _reranker(self) -> Reranker | None:
        if not self._reranker_folder:
            return None
        from radi.retrieval.rerank import Reranker

        return Reranker(self._reranker_folder)


def query_of(example: Example) -> str:
    """Concepts are a set, so their order must not reach an encoder."""
    return " ".join(sorted(example.concepts)) or example.text


def concepts_of(example: Example) -> list[str]:
    """The concepts, or the content words of a free text."""
    return list(example.concepts) or sorted(content_words(example.text))


def content_words(text: str) -> set[str]:
    return set(normalised_words(text.replace("-", " "))) - FUNCTION_WORDS


def cover(concepts: Sequence[str], texts: Sequence[str], count: int, stop: bool) -> list[int]:
    """Greedily pick up to `count` of the ranked `texts`, each adding the most unseen concepts.

    When none adds a concept, either `stop` or begin to cover them all again. A near-duplicate
    of a picked text is dropped, unless it holds a concept which that text lacks.
    """
    held = [{concept for concept in concepts if coverage([concept], text)} for text in texts]
    words = [set(normalised_words(text)) for text in texts]
    waiting, missing = list(range(len(texts))), set(concepts)
    picked: list[int] = []
    while waiting and len(picked) < count:
        if not any(held[at] & missing for at in waiting):
            if stop:
                break
            missing = set(concepts)
        choice = max(waiting, key=lambda at: len(held[at] & missing))
        picked.append(choice)
        missing -= held[choice]
        waiting = [
            at
            for at in waiting
            if at != choice
            and not (held[at] <= held[choice] and nearly_equal(words[at], words[choice]))
        ]
    return picked
