"""Reciprocal rank fusion of retrievers that number their passages alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from radi.retrieval.base import Ranking, Retriever, best

_RANK_OFFSET = 60
_FUSED_DEPTH = 100


class Hybrid:
    def __init__(self, *retrievers: Retriever) -> None:
        self._retrievers = retrievers
        self.passages = retrievers[0].passages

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
