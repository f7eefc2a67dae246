"""Choosing among candidates: by a reranker's scores, and by the concepts that they cover."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.data.records import Example
from radi.errors import RadiError
from radi.progress import track
from radi.retrieval.base import Ranking
from radi.retrieval.dense.layout import (
    RANKER_FILE,
    RANKER_FOLDER,
    RANKER_VERSION,
    architectures,
    download,
    is_cross_encoder,
    model_fingerprint,
    trained_model,
)
from radi.retrieval.hit_cache import Hits, cached
from radi.text.copies import nearly_equal
from radi.text.inflections import coverage
from radi.text.words import FUNCTION_WORDS, normalised_words

if TYPE_CHECKING:
    from radi.retrieval.rerank import Reranker

Texts = Sequence[Sequence[str]]


class Selector:
    """The stage between filtered hits and an example's passages."""

    def __init__(self, config: RetrievalConfig) -> None:
        self._config = config
        self._reranker_folder = _reranker_folder(config.reranker) if config.reranker else None
        self.active = bool(config.reranker) or config.select != "rank"

    @property
    def identity(self) -> object:
        return self.active and (self._scorer, self._config.select, self._config.candidates)

    def candidates(self, count: int) -> int:
        """How many hits it takes to choose `count` passages."""
        return max(count, self._config.candidates) if self.active else count

    def choose(
        self, examples: Sequence[Example], hits: Sequence[Ranking], texts: Texts, count: int
    ) -> list[Ranking]:
        """Up to `count` of each example's `hits`, whose passages are `texts`."""
        orders = [Ranking(np.arange(len(one.scores)), one.scores) for one in hits]
        if self._reranker_folder:
            queries = list(map(query_of, examples))
            # Apart from the chosen hits, so that every k and every model shares the work.
            key = (self._scorer, queries, texts)
            orders = cached(key, len(queries), lambda: self._reranked(queries, texts)).rankings
        chosen = []
        for example, own, candidates, (ranks, scores) in zip(
            track(examples, "Selecting"), hits, texts, orders, strict=True
        ):
            kept = list(range(len(ranks)))[:count]
            if self._config.select != "rank":
                ranked = [candidates[at] for at in ranks.tolist()]
                stop = self._config.select == "cover-stop"
                kept = cover(concepts_of(example), ranked, count, stop)
            chosen.append(Ranking(own.positions[ranks[kept]], scores[kept]))
        return chosen

    def _reranked(self, queries: Sequence[str], texts: Texts) -> Hits:
        orders, scored = [], self._reranker.score_each(queries, texts)
        for _, scores in zip(track(queries, "Reranking"), scored, strict=True):
            ranks = np.argsort(-scores, kind="stable")
            orders.append(Ranking(ranks, scores[ranks]))
        return Hits(orders)

    @property
    def _scorer(self) -> object:
        """All that decides the reranker's scores."""
        if not self._reranker_folder:
            return None
        weights = model_fingerprint(self._reranker_folder)
        return (weights, "bf16") if self._config.precision == "bf16" else weights

    @cached_property
    def _reranker(self) -> Reranker:
        import torch

        from radi.retrieval.dense.encoder import load_pretrained
        from radi.retrieval.rerank import Reranker
        from radi.runs.devices import local_device

        assert self._reranker_folder
        loaded = load_pretrained(self._reranker_folder, "AutoModelForSequenceClassification")
        dtype = torch.bfloat16 if self._config.precision == "bf16" else None
        return Reranker(*loaded).to(local_device(), dtype)


def _reranker_folder(name: str) -> Path:
    """What `radi train ranker` wrote, given its run or its `model/`; else the model named."""
    trained = trained_model(name, RANKER_FILE, RANKER_VERSION)
    folder = download(str(trained[0] / RANKER_FOLDER) if trained else name)
    if architectures(folder) and not is_cross_encoder(folder):
        raise RadiError(
            f"{name} is not a cross-encoder; name one as the reranker, "
            "such as cross-encoder/ms-marco-MiniLM-L6-v2"
        )
    return folder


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
