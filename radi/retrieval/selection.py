"""What an example asks for, and choosing among its hits by a reranker's scores."""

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
from radi.text.words import FUNCTION_WORDS, normalised_words

if TYPE_CHECKING:
    from radi.retrieval.rerank import Reranker

Texts = Sequence[Sequence[str]]


class Selector:
    """The stage between filtered hits and an example's passages."""

    def __init__(self, config: RetrievalConfig) -> None:
        self._config = config
        self._reranker_folder = _reranker_folder(config.reranker) if config.reranker else None
        self.active = bool(config.reranker)

    @property
    def identity(self) -> object:
        return self.active and (self._scorer, self._config.candidates)

    def candidates(self, count: int) -> int:
        """How many hits it takes to choose `count` passages."""
        return max(count, self._config.candidates) if self.active else count

    def choose(
        self, queries: list[str], hits: Sequence[Ranking], texts: Texts, count: int
    ) -> list[Ranking]:
        """The best `count` of each query's `hits`, whose passages are `texts`."""
        # Apart from the chosen hits, so that every k and every model shares the work.
        key = (self._scorer, queries, texts)
        orders = cached(key, len(queries), lambda: self._reranked(queries, texts)).rankings
        return [
            Ranking(own.positions[ranks[:count]], scores[:count])
            for own, (ranks, scores) in zip(hits, orders, strict=True)
        ]

    def _reranked(self, queries: Sequence[str], texts: Texts) -> Hits:
        orders, scored = [], self._reranker.score_each(queries, texts)
        for _, scores in zip(track(queries, "Reranking"), scored, strict=True):
            ranks = np.argsort(-scores, kind="stable")
            orders.append(Ranking(ranks, scores[ranks]))
        return Hits(orders)

    @property
    def _scorer(self) -> object:
        """All that decides the reranker's scores."""
        assert self._reranker_folder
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
