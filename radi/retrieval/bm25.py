"""Embedded BM25, with Lucene's formula and Pyserini's parameters, over memory-mapped postings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache, reduce
from itertools import accumulate
from operator import or_
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radi.config.retrieval import RetrievalConfig
from radi.console import warn
from radi.progress import Progress, track
from radi.retrieval.analyser import ANALYSER, FIRST_ANALYSER, term_key, terms
from radi.retrieval.base import NO_HITS, Ranking, Retriever, best
from radi.retrieval.index import Index, Plan
from radi.retrieval.store import read_segment, segment_files
from radi.runs.atomic import atomic_folder

K1 = 0.9
B = 0.4

_ROUNDING_MARGIN = 1.0001
_warn_once = cache(warn)


class _Term(NamedTuple):
    """A term in one segment: its rows, what it adds to the score of each, and the most of that."""

    rows: np.ndarray
    weights: np.ndarray
    bound: float


class BM25(Retriever):
    """Searches several indexes as one: the statistics are those of all their passages.

    A term adds ln(1 + (N - df + 0.5) / (df + 0.5)) * tf / (tf + K1 * (1 - B + B * length / mean)).
    """

    version = ANALYSER

    def __init__(self, indexes: Sequence[Index], config: RetrievalConfig | None = None) -> None:
        super().__init__(indexes)
        self._segments = [read_postings(path) for path in self.store.files]
        self._analysers = {index.plan.analyser or ANALYSER: index.folder for index in indexes}
        self._idle: list[_Scorer] = []

    @classmethod
    def build(cls, folder: Path, plan: Plan, devices: int | None) -> None:
        write_postings(folder)

    def search(self, queries: Sequence[str], depth: int) -> list[Ranking]:
        # A repeated word counts as often as it occurs. Sorting fixes the order of the sums.
        bags = [sorted(self._terms(query).items()) for query in queries]
        numbers: dict[tuple[str, int], int] = {}
        asked = [[numbers.setdefault(term, len(numbers)) for term in bag] for bag in bags]
        keys = np.array([term_key(term) for term, _ in numbers], np.int64)
        spans = [segment.spans(keys) for segment in self._segments]
        count, length = np.sum([segment.totals for segment in self._segments], axis=0)
        df = sum(span[:, 1] - span[:, 0] for span in spans)
        idf = np.log1p((count - df + 0.5) / (df + 0.5))
        boosts = idf * [repeats for _, repeats in numbers]

        rankings = [NO_HITS] * len(queries)
        scorer = self._idle.pop() if self._idle else _Scorer(np.diff(self.store.starts).max())
        with Progress("Searching", len(queries) * len(spans)) as progress:
            for number, span in enumerate(spans):
                found = _weighted(self._segments[number], span, boosts, count, length)
                first = self.store.starts[number]
                for at, wanted in enumerate(asked):
                    query = [found[term] for term in wanted]
                    rankings[at] = scorer.improve(rankings[at], query, first, depth)
                    progress.update()
        self._idle.append(scorer)  # Only now, as an interrupted search leaves it dirty.
        return rankings

    def _terms(self, query: str) -> Counter[str]:
        """By the analyser of each index."""
        old = self._analysers.get(FIRST_ANALYSER)
        if old and terms(query, FIRST_ANALYSER) != terms(query):
            _warn_once(f"the index {old} splits this script badly; delete it, and build it again")
        return reduce(or_, (Counter(terms(query, name)) for name in self._analysers))


def _weighted(
    segment: Postings, spans: np.ndarray, boosts: np.ndarray, count: int, length: int
) -> list[_Term]:
    """The terms at `spans`, among `count` passages that have `length` terms together."""
    tf, lengths = segment.shapes.T
    saturation = tf / (tf + K1 * (1 - B + B * lengths * count / length))
    found = []
    for (start, end), boost in zip(spans.tolist(), boosts, strict=True):
        weights = (boost * saturation).astype(np.float32).take(segment.codes[start:end])
        rows = segment.rows[start:end].astype(np.intp)
        found.append(_Term(rows, weights, float(weights.max(initial=0))))
    return found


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


class Postings(NamedTuple):
    """The term `keys[i]` occurs in the passages `rows[starts[i]:starts[i + 1]]`.

    Beside each row lies a code: its line in `shapes`, the distinct pairs of a term's count and
    a passage's length. Scores are not stored, so that segments can be searched in any company.
    `totals` holds the number of passages with a term, and the sum of their lengths.
    """

    keys: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    codes: np.ndarray
    shapes: np.ndarray
    totals: np.ndarray

    def spans(self, keys: np.ndarray) -> np.ndarray:
        """Where each key's postings begin and end, (keys, 2); an unknown key has none."""
        ends = [np.searchsorted(self.keys, keys, side=side) for side in ("left", "right")]
        return self.starts[np.stack(ends, axis=1)].astype(np.int64)


def read_postings(segment: Path) -> Postings:
    files = (_folder(segment) / f"{name}.npy" for name in Postings._fields)
    return Postings(*(np.asarray(np.load(file, mmap_mode="r")) for file in files))


def write_postings(folder: Path) -> None:
    """Invert each stored segment that has no postings yet."""
    waiting = [segment for segment in segment_files(folder) if not _folder(segment).exists()]
    for segment in track(waiting, "Indexing segments"):
        postings = _invert(read_segment(segment).column("text"))
        with atomic_folder(_folder(segment)) as partial:
            for name, array in postings._asdict().items():
                np.save(partial / f"{name}.npy", array)


def _folder(segment: Path) -> Path:
    return segment.with_name(segment.stem.replace("passages", "postings"))


def _invert(texts: pa.Array) -> Postings:
    import pyarrow.compute as pc
    from scipy.sparse import csr_array

    def counts_of(items: np.ndarray, starts: np.ndarray, width: int) -> csr_array:
        return csr_array((np.ones(len(items), np.int32), items, starts), (len(starts) - 1, width))

    # Only the distinct space-separated chunks pass through Python.
    split = pc.ascii_split_whitespace(texts)
    chunks = split.values.dictionary_encode()
    analysed = [[term_key(term) for term in terms(c)] for c in chunks.dictionary.to_pylist()]
    every_key = np.array([key for chunk in analysed for key in chunk], np.int64)
    keys, columns = np.unique(every_key, return_inverse=True)
    chunk_counts = counts_of(chunks.indices.to_numpy(), split.offsets.to_numpy(), len(analysed))
    term_counts = counts_of(columns, np.cumsum([0, *map(len, analysed)]), len(keys))
    counts = (chunk_counts @ term_counts).tocsc()

    lengths = counts.sum(axis=1).astype(np.int64)
    pairs = pa.array(counts.data.astype(np.int64) << 32 | lengths[counts.indices])
    coded = pairs.dictionary_encode()
    distinct = coded.dictionary.to_numpy()
    return Postings(
        keys=keys,
        starts=counts.indptr.astype(np.int64),
        rows=counts.indices.astype(np.int32),
        codes=coded.indices.to_numpy().astype(np.min_scalar_type(len(distinct))),
        shapes=np.stack([distinct >> 32, distinct & 0xFFFFFFFF], axis=1),
        totals=np.array([np.count_nonzero(lengths), lengths.sum()]),
    )
