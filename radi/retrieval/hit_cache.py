"""Rankings kept in the cache folder, so that a long list of queries is searched once."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from radi.retrieval.base import Ranking
from radi.runs.atomic import atomic_file, exclusive
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

VERSION = 1
FEWEST_CACHED_QUERIES = 100


class Hits(NamedTuple):
    rankings: list[Ranking]
    removed: int = 0


def cached(key: object, queries: int, compute: Callable[[], Hits]) -> Hits:
    """What `compute` returns, which `key` must determine."""
    if queries < FEWEST_CACHED_QUERIES:
        return compute()
    path = cache_folder("hits", f"{fingerprint(VERSION, key)}.npz")
    hits = _read(path)
    if hits:
        return hits
    with exclusive(path.with_suffix(".lock"), "retrieving passages"):
        return _read(path) or _write(path, compute())


def _read(path: Path) -> Hits | None:
    try:
        with path.open("rb") as file, np.load(file) as saved:
            positions, scores = saved["positions"], saved["scores"]
            spans = pairwise(saved["starts"].tolist())
            rankings = [Ranking(positions[start:end], scores[start:end]) for start, end in spans]
            return Hits(rankings, int(saved["removed"]))
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None


def _write(path: Path, hits: Hits) -> Hits:
    with atomic_file(path) as file:
        np.savez(
            file,
            positions=np.concatenate([ranking.positions for ranking in hits.rankings]),
            scores=np.concatenate([ranking.scores for ranking in hits.rankings]),
            starts=np.cumsum([0, *(len(ranking.scores) for ranking in hits.rankings)]),
            removed=hits.removed,
        )
    return hits
