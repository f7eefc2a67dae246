"""Reciprocal rank fusion of retrievers that number their passages alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radi.registry import RETRIEVERS
from radi.retrieval.base import Ranking, Retriever, best
from radi.retrieval.bm25 import BM25
from radi.retrieval.dense.retriever import Dense
from radi.retrieval.index import Plan

if TYPE_CHECKING:
    from radi.retrieval.sources import Sources

_RANK_OFFSET = 60
_FUSED_DEPTH = 100


class Hybrid(Retriever):
    version, parts = BM25.version, ("bm25", "dpr")

    def __init__(self, *retrievers: Retriever) -> None:
        super().__init__(retrievers[0].folders)
        self._retrievers = retrievers

    @classmethod
    def check(cls) -> None:
        Dense.check()

    @classmethod
    def build(cls, folder: Path, plan: Plan, devices: int | None) -> None:
        for part in cls.parts:
            RETRIEVERS[part].build(folder, plan, devices)

    @classmethod
    def open(cls, sources: Sources) -> Hybrid:
        return cls(*(RETRIEVERS[part].open(sources) for part in cls.parts))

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
