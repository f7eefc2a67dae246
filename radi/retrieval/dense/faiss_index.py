"""FAISS over inner products: exact where that fits in memory, compressed where it does not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from radi.console import notice, warn
from radi.errors import RadiError, first_line, import_extra
from radi.progress import track
from radi.retrieval.base import NO_HITS, Ranking, best
from radi.runs.atomic import atomic_file

_ID_BYTES = 8
_TRAINING_VECTORS_PER_LIST = 40
_PROBED_LISTS = 256
_FEWEST_QUERIES_FOR_A_GPU = 100
_DEEPEST_GPU_SEARCH = 2048
_QUERIES_AT_ONCE = 1024


class Storage(NamedTuple):
    """`bits` a dimension: 32 is exact; fewer means quantised vectors in inverted lists."""

    bits: int
    bytes_per_passage: int


def import_faiss() -> ModuleType:
    return import_extra("faiss", "dense")


def choose_storage(passages: int, dimension: int, memory_gb: float) -> Storage:
    """The most precise storage within `memory_gb`, or else the smallest."""
    choices = [Storage(32, 4 * dimension)]
    choices += [Storage(bits, math.ceil(bits * dimension / 8) + _ID_BYTES) for bits in (8, 6, 4)]
    fitting = (one for one in choices if one.bytes_per_passage * passages <= memory_gb * 1e9)
    return next(fitting, choices[-1])


def announce_storage(passages: int, dimension: int, memory_gb: float) -> Storage:
    """Choose the storage, and say what it costs before any passage is encoded."""
    storage = choose_storage(passages, dimension, memory_gb)
    exact, chosen = (size * passages / 1e9 for size in (4 * dimension, storage.bytes_per_passage))
    outcome = "so the index is exact"
    if storage.bits < 32:
        outcome = f"so they are compressed to {storage.bits} bits a dimension, {chosen:.3g} GB"
    notice(
        f"{passages:,} vectors of {dimension} dimensions take {exact:.3g} GB of memory and "
        f"{memory_gb:g} GB are allowed, {outcome}. Building needs {exact / 2:.3g} GB more on disk."
    )
    if chosen > memory_gb:
        warn("even the smallest index exceeds retrieval.memory_gb; a narrower encoder would fit")
    return storage


def write_faiss(shards: Sequence[Path], storage: Storage, path: Path) -> None:
    faiss = import_faiss()
    shapes = [np.load(shard, mmap_mode="r").shape for shard in shards]
    count, dimension = sum(rows for rows, _ in shapes), shapes[0][1]
    if storage.bits == 32:
        index = faiss.IndexFlatIP(dimension)
        # Reserving the space up front avoids holding two copies while it grows.
        index.codes.resize(count * storage.bytes_per_passage)
        index.codes.resize(0)
    else:
        lists = max(1, min(round(4 * math.sqrt(count)), count // _TRAINING_VECTORS_PER_LIST))
        recipe = f"IVF{lists},SQ{storage.bits}"
        index = faiss.index_factory(dimension, recipe, faiss.METRIC_INNER_PRODUCT)
        index.nprobe = min(lists, _PROBED_LISTS)
        index.cp.min_points_per_centroid = 1
        stride = max(1, count // (lists * _TRAINING_VECTORS_PER_LIST))
        notice(f"Clustering the vectors into {lists:,} lists.")
        _train(index, np.concatenate([np.load(s)[::stride].astype(np.float32) for s in shards]))
    for shard in track(shards, "Indexing shards"):
        index.add(np.load(shard).astype(np.float32))
    with atomic_file(path) as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))


def _train(index: Any, vectors: np.ndarray) -> None:
    """Assigning vectors to centroids is nearly all of the work, and GPUs can do that."""
    faiss = import_faiss()
    exact = faiss.IndexFlatIP(index.d)
    on_gpus = faiss.index_cpu_to_all_gpus(exact) if faiss.get_num_gpus() else None
    index.clustering_index = on_gpus
    index.train(vectors)
    index.clustering_index = None


class VectorIndex:
    def __init__(self, path: Path) -> None:
        self._faiss = import_faiss()
        try:
            self._index = self._faiss.read_index(str(path))
        except (RuntimeError, MemoryError) as error:
            raise RadiError(
                f"{path} does not load ({first_line(error)}); build it again"
            ) from error

    def __len__(self) -> int:
        return self._index.ntotal

    def search(self, vectors: np.ndarray, depth: int) -> list[Ranking]:
        if vectors.shape[1] != self._index.d:
            raise RadiError(
                f"queries have {vectors.shape[1]} dimensions and passages {self._index.d}; "
                "name two encoders that were trained together"
            )
        index = self._on_gpus() if len(vectors) >= _FEWEST_QUERIES_FOR_A_GPU else self._index
        return [
            ranking
            for start in track(range(0, len(vectors), _QUERIES_AT_ONCE), "Searching batches")
            for ranking in self._search(index, vectors[start : start + _QUERIES_AT_ONCE], depth)
        ]

    def _search(self, index: Any, vectors: np.ndarray, depth: int) -> list[Ranking]:
        # FAISS cuts a tie anywhere, so look further until the tie at `depth` has ended.
        rankings = [NO_HITS] * len(vectors)
        tied, reach = np.arange(len(vectors)), depth + 8
        while len(tied):
            reach = min(reach, len(self) + 1)
            searcher = index if reach <= _DEEPEST_GPU_SEARCH else self._index
            scores, positions = searcher.search(vectors[tied], reach)
            found = positions >= 0  # A short list is padded with -1.
            for row, at in enumerate(tied):
                rankings[at] = best(positions[row, found[row]], scores[row, found[row]], depth)
            tied = tied[found[:, -1] & (scores[:, -1] == scores[:, min(depth, reach) - 1])]
            reach *= 4
        return rankings

    def _on_gpus(self) -> Any:
        """A copy for one search, so that training gets the GPUs' memory back."""
        if not self._faiss.get_num_gpus():
            return self._index
        options = self._faiss.GpuMultipleClonerOptions()
        options.shard = True
        try:
            return self._faiss.index_cpu_to_all_gpus(self._index, options)
        except RuntimeError as error:
            warn(f"searching on the CPU, as the GPUs refused the index ({first_line(error)})")
            return self._index
