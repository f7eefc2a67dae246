"""Plain searches of a built index, with no leak filter."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from radi.config.retrieval import RetrievalConfig
from radi.console import track
from radi.data.files import read_lines
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.retrieval.base import warn_if_suspect, with_passages
from radi.retrieval.selection import Selector
from radi.retrieval.sources import Sources


def read_queries(path: Path) -> list[str]:
    """A query on each line; blank lines are none."""
    queries = [query for line in read_lines(path) if (query := line.strip())]
    if not queries:
        raise RadiError(f"{path} has no queries; put one on each line")
    return queries


def search_index(config: RetrievalConfig, queries: Sequence[str]) -> list[tuple[Passage, ...]]:
    """Each query's top k, repeats included."""
    retriever, selector = Sources(config).retriever, Selector(config)
    rankings = retriever.search(queries, selector.candidates(config.top_k))
    warn_if_suspect(queries, rankings)
    if selector.active:
        candidates = zip(queries, rankings, with_passages(retriever, rankings), strict=True)
        rankings = [
            selector.choose(Example(text=query), hits, [p.text for p in passages], config.top_k)
            for query, hits, passages in track(candidates, "Selecting", len(queries))
        ]
    return with_passages(retriever, rankings)
