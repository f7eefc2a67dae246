"""Building and searching the dense part of an index."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.progress import Progress, track
from radi.retrieval.base import NO_HITS, Ranking, Retriever, best
from radi.retrieval.dense.faiss_index import (
    VectorIndex,
    announce_storage,
    import_faiss,
    write_faiss,
)
from radi.retrieval.dense.towers import TextEncoder
from radi.retrieval.index import Index, Plan
from radi.retrieval.store import PassageStore
from radi.runs.atomic import atomic_file

FAISS_FILE = "vectors.faiss"
SHARDS = "shards"
SHARD_PASSAGES = 4096


class Dense(Retriever):
    """Searches several indexes of one encoder as one. Nothing is loaded before a search."""

    def __init__(self, indexes: Sequence[Index], config: RetrievalConfig | None = None) -> None:
        super().__init__(indexes)
        towers = indexes[0].plan.towers
        assert towers
        self._tower = towers.query

    @classmethod
    def check(cls) -> None:
        import_faiss()

    @classmethod
    def build(cls, folder: Path, plan: Plan, devices: int | None) -> None:
        from radi.runs.devices import available_devices, release_memory, tf32

        if plan.towers and not (folder / FAISS_FILE).exists():
            store, places = PassageStore([folder]), available_devices(devices, "retrieval.devices")
            encoders = [plan.towers.passage.open().to(place) for place in places]
            dimension = encoders[0].encode(["dimension"]).shape[1]
            storage = announce_storage(len(store), dimension, plan.memory_gb or 0)
            with tf32(False):  # An index is shared by runs of any precision.
                shards = write_vectors(store, encoders, folder / SHARDS)
            del encoders
            release_memory()
            write_faiss(shards, storage, folder / FAISS_FILE)
        shutil.rmtree(folder / SHARDS, ignore_errors=True)

    def search(self, queries: Sequence[str], depth: int) -> list[Ranking]:
        if not queries:
            return []
        batches = [
            queries[at : at + SHARD_PASSAGES] for at in range(0, len(queries), SHARD_PASSAGES)
        ]
        encoded = map(self._encoder.encode, track(batches, "Encoding batches of queries"))
        vectors = np.concatenate(list(encoded))
        rankings, first = [NO_HITS] * len(queries), 0
        for index in self._indexes:
            for at, found in enumerate(index.search(vectors, depth)):
                if queries[at].strip():
                    positions = np.concatenate([rankings[at].positions, found.positions + first])
                    scores = np.concatenate([rankings[at].scores, found.scores])
                    rankings[at] = best(positions, scores, depth)
            first += len(index)
        return rankings

    @cached_property
    def _encoder(self) -> TextEncoder:
        from radi.runs.devices import local_device

        return self._tower.open().to(local_device())

    @cached_property
    def _indexes(self) -> list[VectorIndex]:
        return [VectorIndex(folder / FAISS_FILE) for folder in self.folders]


def write_vectors(store: PassageStore, encoders: Sequence[TextEncoder], folder: Path) -> list[Path]:
    """The shards of `store` in order, as float16. Each encoder has a device of its own."""
    starts = range(0, len(store), SHARD_PASSAGES)
    shards = {start: folder / f"{start:012}.npy" for start in starts}
    waiting = [
        range(start, min(start + SHARD_PASSAGES, len(store)))
        for start, path in shards.items()
        if not path.exists()
    ]
    pending = iter(waiting)  # The threads share it, and all stop once `waiting` is cleared.

    def encode_shards(encoder: TextEncoder) -> None:
        try:
            for positions in pending:
                vectors = encoder.encode([passage.text for passage in store.passages(positions)])
                with atomic_file(shards[positions.start]) as file:
                    np.save(file, vectors.astype(np.float16))
                progress.update(len(positions))
        finally:
            waiting.clear()

    done = len(store) - sum(map(len, waiting))
    with (
        Progress("Encoding passages", len(store), done) as progress,
        ThreadPoolExecutor(len(encoders)) as workers,
    ):
        try:
            list(workers.map(encode_shards, encoders))
        finally:
            waiting.clear()
    return list(shards.values())
