"""Reciprocal rank fusion of retrievers that number their passages alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.retrieval.base import Ranking, Retriever, best
from radi.retrieval.bm25 import BM25
from radi.retrieval.dense.retriever import Dense
from radi.retrieval.index import Index, Plan

_RANK_OFFSET = 60
_FUSED_DEPTH = 100


class Hybrid(Retriever):
    version, parts = BM25.version, ("bm25", "dpr")

    def __init__(self, indexes: Sequence[Index], config: RetrievalConfig | None = None) -> None:
        with_postings = [index for index in indexes if index.plan.kind != "dpr"]
        with_vectors = [index for index in indexes if index.plan.kind != "bm25"]
        super().__init__(with_postings)
        self._retrievers = [BM25(with_postings), Dense(with_vectors)]

    @classmethod
    def check(cls) -> None:
        Dense.check()

    @classmethod
    def build(cls, folder: Path, plan: Plan, devices: int | None) -> None:
        BM25.build(folder, plan, devices)
        Dense.build(folder, plan, devices)

    def search(self, queries: Sequence[str], depth: int) -> list[Ranking]:
        results = [one.search(queries, max(depth, _FUSED_DEPTH)) for one in self._retrievers]
        return [fuse(rankings, depth) for rankings in zip(*results, strict=True)]


def fuse(rankings: Sequence[Ranking], depth: int) -> Ranking:
    """Score a passage by the sum of 1 / (60 + rank) over its ranks within the top 100.

    One without such a rank scores by its best rank alone, so depth never changes a score.
    """
    ranks = defaultdict(list)
    for ranking in rankings:
        for rank, position in enumerate(ranking.positions.tolist(), 1):
            ranks[position].append(rank)
    scores = [
        sum(1 / (_RANK_OFFSET + rank) for rank in own if rank <= _FUSED_DEPTH)
        or 1 / (_RANK_OFFSET + min(own))
        for own in ranks.values()
    ]
    return best(np.fromiter(ranks, np.int64), np.array(scores, np.float32), depth)
