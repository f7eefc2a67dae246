"""Embedded BM25, with Lucene's formula and Pyserini's parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radi.console import Progress
from radi.retrieval.analyser import term_key, terms
from radi.retrieval.base import NO_HITS, Ranking, best
from radi.retrieval.postings import read_postings
from radi.retrieval.store import PassageStore

K1 = 0.9
B = 0.4

_ROUNDING_MARGIN = 1.0001


class _Term(NamedTuple):
    """A term in one segment: its rows, what it adds to the score of each, and the most of that."""

    rows: np.ndarray
    weights: np.ndarray
    bound: float


class BM25:
    """Searches several indexes as one: the statistics are those of all their passages.

    A term adds ln(1 + (N - df + 0.5) / (df + 0.5)) * tf / (tf + K1 * (1 - B + B * length / mean)).
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._store = PassageStore(folders)
        self._segments = [read_postings(path) for path in self._store.files]
        self._idle: list[_Scorer] = []
        self.passages = self._store.passages

    def search(self, queries: Sequence[str], depth: int) -> list[Ranking]:
        # A repeated word counts as often as it occurs. Sorting fixes the order of the sums.
        bags = [sorted(Counter(terms(query)).items()) for query in queries]
        numbers: dict[tuple[str, int], int] = {}
        asked = [[numbers.setdefault(term, len(numbers)) for term in bag] for bag in bags]
        keys = np.array([term_key(term) for term, _ in numbers], np.int64)
        spans = [segment.spans(keys) for segment in self._segments]
        count, length = np.sum([segment.totals for segment in self._segments], axis=0)
        holders = sum(span[:, 1] - span[:, 0] for span in spans)
        idf = np.log1p((count - holders + 0.5) / (holders + 0.5))
        boosts = idf * [repeats for _, repeats in numbers]

        rankings = [NO_HITS] * len(queries)
        scorer = self._idle.pop() if self._idle else _Scorer(np.diff(self._store.starts).max())
        with Progress("Searching", len(queries) * len(spans)) as progress:
            for number, span in enumerate(spans):
                segment = self._segments[number]
                tf, lengths = segment.shapes.T
                saturation = tf / (tf + K1 * (1 - B + B * lengths * count / length))
                found = []
                for (start, end), boost in zip(span.tolist(), boosts, strict=True):
                    weights = (boost * saturation).astype(np.float32).take(segment.codes[start:end])
                    rows = segment.rows[start:end].astype(np.intp)
                    found.append(_Term(rows, weights, float(weights.max(initial=0))))
                first = self._store.starts[number]
                for at, wanted in enumerate(asked):
                    query = [found[term] for term in wanted]
                    rankings[at] = scorer.improve(rankings[at], query, first, depth)
                    progress.advance()
        self._idle.append(scorer)  # Only now, as an interrupted search leaves it dirty.
        return rankings


class _Scorer:
    """Sums scores in arrays as long as a segment, which it leaves blank for the next query."""

    def __init__(self, longest_segment: int) -> None:
        self._totals = np.zeros(longest_segment, np.float32)
        self._marks = np.zeros(longest_segment, bool)

    def improve(self, ranking: Ranking, query: list[_Term], first: int, depth: int) -> Ranking:
        """Merge the hits of the segment that starts at position `first` into `ranking`."""
        floor = float(ranking.scores[-1]) if len(ranking.scores) == depth else 0.0
        essential = _essential(query, floor)
        if not essential:
            return ranking
        lists = [(term.rows, term.weights) for term in query]
        if len(essential) < len(query):
            for at in essential:
                self._marks[query[at].rows] = True
            for at, (rows, weights) in enumerate(lists):
                if at not in essential:
                    marked = self._marks.take(rows).nonzero()[0]
                    lists[at] = rows[marked], weights[marked]
            for at in essential:
                self._marks[query[at].rows] = False
        for rows, weights in lists:
            np.add.at(self._totals, rows, weights)
        positions, scores = [ranking.positions], [ranking.scores]
        for at in essential:
            rows = query[at].rows
            totals = self._totals.take(rows)
            self._totals[rows] = 0  # A passage with several of the terms is thus collected once.
            above = (totals > floor).nonzero()[0]
            positions.append(rows[above] + first)
            scores.append(totals[above])
        return best(np.concatenate(positions), np.concatenate(scores), depth)


def _essential(query: list[_Term], floor: float) -> list[int]:
    """The terms of which a passage needs one to score above `floor`, as in MaxScore."""
    weakest_first = sorted(range(len(query)), key=lambda at: query[at].bound)
    reach = accumulate(query[at].bound * _ROUNDING_MARGIN for at in weakest_first)
    return [at for at, most in zip(weakest_first, reach, strict=True) if most > floor]
