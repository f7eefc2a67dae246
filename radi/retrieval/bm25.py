"""Embedded BM25, with Lucene's formula and Pyserini's parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radi.console import Progress
from radi.retrieval.analyser import term_key, terms
from radi.retrieval.base import NO_HITS, Ranking, best
from radi.retrieval.postings import read_postings
from radi.retrieval.store import PassageStore

K1 = 0.9
B = 0.4

Weighted = tuple[np.ndarray, np.ndarray]
"""A term's rows in one segment, and what it adds to the score of each."""


class BM25:
    """Searches several indexes as one: the statistics are those of all their passages.

    A term adds ln(1 + (N - df + 0.5) / (df + 0.5)) * tf / (tf + K1 * (1 - B + B * length / mean)).
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._store = PassageStore(folders)
        self._segments = [read_postings(path) for path in self._store.files]
        self.passages = self._store.passages

    def search(self, queries: Sequence[str], depth: int) -> list[Ranking]:
        # A repeated word counts as often as it occurs. Sorting fixes the order of the sums.
        bags = [sorted(Counter(terms(query)).items()) for query in queries]
        numbers: dict[tuple[str, int], int] = {}
        asked = [[numbers.setdefault(term, len(numbers)) for term in bag] for bag in bags]
        keys = np.array([term_key(term) for term, _ in numbers], np.int64)
        spans = [segment.spans(keys) for segment in self._segments]
        count, length = sum(segment.totals for segment in self._segments)
        holders = sum(span[:, 1] - span[:, 0] for span in spans)
        idf = np.log1p((count - holders + 0.5) / (holders + 0.5))
        boosts = idf * [repeats for _, repeats in numbers]

        rankings = [NO_HITS] * len(queries)
        with Progress("Searching", len(queries) * len(spans)) as progress:
            for number, span in enumerate(spans):
                segment = self._segments[number]
                tf, lengths = segment.shapes.T
                saturation = tf / (tf + K1 * (1 - B + B * lengths * count / length))
                weighted = [
                    (
                        segment.rows[start:end].astype(np.intp),
                        (boost * saturation).astype(np.float32).take(segment.codes[start:end]),
                    )
                    for (start, end), boost in zip(span.tolist(), boosts, strict=True)
                ]
                first, last = self._store.starts[number : number + 2]
                totals = np.zeros(last - first, np.float32)
                for at, wanted in enumerate(asked):
                    lists = [weighted[term] for term in wanted]
                    rankings[at] = _improve(rankings[at], lists, totals, first, depth)
                    progress.advance()
        return rankings


def _improve(
    ranking: Ranking, lists: list[Weighted], totals: np.ndarray, first: int, depth: int
) -> Ranking:
    """Merge one segment's hits into `ranking`. `totals` is scratch space, left all zero."""
    floor = ranking.scores[-1] if len(ranking.scores) == depth else 0
    for rows, weights in lists:
        np.add.at(totals, rows, weights)
    positions, scores = [ranking.positions], [ranking.scores]
    for rows, _ in lists:
        found = totals.take(rows)
        totals[rows] = 0  # A passage with several of the terms is thus collected once.
        above = (found > floor).nonzero()[0]
        positions.append(rows[above] + first)
        scores.append(found[above])
    return best(np.concatenate(positions), np.concatenate(scores), depth)
