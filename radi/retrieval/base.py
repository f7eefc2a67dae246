"""What every retriever offers: queries in, ranked passages out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.console import warn
from radi.data.records import Passage
from radi.errors import RadiError
from radi.progress import track
from radi.registry import Component
from radi.retrieval.index import Index, Plan
from radi.retrieval.store import PassageStore


class Ranking(NamedTuple):
    """One query's hits, best first. A position is a passage's place in the corpus."""

    positions: np.ndarray
    scores: np.ndarray


class Query(NamedTuple):
    """`id` is the one that `radi queries` writes."""

    id: str
    text: str


PassageReader = Callable[[Sequence[int]], list[Passage]]
NO_HITS = Ranking(np.empty(0, np.int64), np.empty(0, np.float32))


class Retriever(Component):
    """Searches the passages of several indexes, numbered in one sequence.

    Override `scores`, or `search` where scoring every passage is too slow. One that has passages
    of its own overrides `hits`, and nothing is indexed for it.
    """

    version: ClassVar[str | None] = None
    """Names the way it indexes and scores. Without one, a plugin's hits are never cached."""
    parts: ClassVar[tuple[str, ...]] = ()
    """The retrievers that it combines, each of which can also search its indexes."""

    def __init__(self, indexes: Sequence[Index], config: RetrievalConfig | None = None) -> None:
        self.folders = [index.folder for index in indexes if not index.foreign]
        self.store = PassageStore(self.folders)
        self.settings = self.settings_from(config)
        self._found: dict[Passage, int] = {}

    @classmethod
    def check(cls) -> None:
        """Raise if a program or package that it needs is missing."""

    @classmethod
    def build(cls, folder: Path, plan: Plan, devices: int | None) -> None:
        """Add its own files to an index folder that already holds the passages."""

    @classmethod
    def has_own_passages(cls) -> bool:
        return cls.hits is not Retriever.hits

    def __len__(self) -> int:
        return len(self.store)

    def passages(self, positions: Sequence[int]) -> list[Passage]:
        if not self.has_own_passages():
            return self.store.passages(positions)
        found = list(self._found)
        return [found[position] for position in positions]

    def hits(self, query: Query, count: int) -> Sequence[Passage]:
        """Its `count` best passages, best first, with their scores; fewer if it has no more."""
        raise NotImplementedError

    def rank(self, queries: Sequence[Query], depth: int) -> list[Ranking]:
        if not self.has_own_passages():
            return self.search([query.text for query in queries], depth)
        rankings = []
        for query in track(queries, "Searching"):
            hits = list(self.hits(query, depth))[:depth]
            if not all(isinstance(hit, Passage) for hit in hits):
                raise RadiError(f"the retriever {self.name} must give its hits as radi.Passage")
            plain = (Passage(str(hit.id), hit.text, hit.source) for hit in hits)
            positions = [self._found.setdefault(one, len(self._found)) for one in plain]
            scores = np.array([hit.score for hit in hits], np.float64)
            rankings.append(Ranking(np.array(positions, np.int64), scores))
        return rankings

    def scores(self, query: str) -> np.ndarray:
        """A score for each passage. Only those above 0 are hits."""
        raise NotImplementedError

    def search(self, queries: Sequence[str], depth: int) -> list[Ranking]:
        """At most `depth` hits for each query. A greater depth only adds hits at the end."""
        rankings = []
        for query in track(queries, "Searching"):
            scores = np.asarray(self.scores(query), np.float32)
            rankings.append(best(np.flatnonzero(scores > 0), scores[scores > 0], depth))
        return rankings


def best(positions: np.ndarray, scores: np.ndarray, depth: int) -> Ranking:
    """The `depth` highest scores, with ties in passage order."""
    if len(scores) > 4 * depth > 0:
        contenders = np.flatnonzero(scores >= np.partition(scores, -depth)[-depth])
        positions, scores = positions[contenders], scores[contenders]
    order = np.lexsort((positions, -scores))[:depth]
    return Ranking(positions[order], scores[order])


def with_passages(read: PassageReader, rankings: Sequence[Ranking]) -> list[tuple[Passage, ...]]:
    """Each ranking as scored passages. A passage is read once, however often it was hit."""
    positions = np.unique(np.concatenate([NO_HITS.positions, *(r.positions for r in rankings)]))
    wanted = positions.tolist()
    passage_at = dict(zip(wanted, read(wanted), strict=True))

    def scored(position: int, score: float) -> Passage:
        passage = passage_at[position]
        return Passage(passage.id, passage.text, passage.source, score)

    return [tuple(map(scored, r.positions.tolist(), r.scores.tolist())) for r in rankings]


def warn_if_suspect(queries: Sequence[str], rankings: Sequence[Ranking]) -> None:
    """Point out the usual signs of a wrong corpus or a broken encoder."""
    empty = [query for query, hits in zip(queries, rankings, strict=True) if not hits.scores.any()]
    if empty:
        warn(f"{len(empty):,} of {len(queries):,} queries match no passage, such as {empty[0]!r}")
    tops = {tuple(hits.positions[:10].tolist()) for hits in rankings}
    bags = {frozenset(query.lower().split()) for query in queries}
    if not empty and len(tops) == 1 and len(bags) >= 5:
        warn(f"all {len(queries):,} queries get the same hits; check the corpus and the encoder")
