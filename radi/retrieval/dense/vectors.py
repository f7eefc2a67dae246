"""Encoding stored passages in shards, which several devices share and a restart keeps."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

import numpy as np

from radi.console import Progress
from radi.retrieval.store import PassageStore
from radi.runs.atomic import atomic_file

if TYPE_CHECKING:
    from radi.retrieval.dense.towers import TextEncoder

SHARD_PASSAGES = 4096


def write_vectors(store: PassageStore, encoders: Sequence[TextEncoder], folder: Path) -> list[Path]:
    """The shards of `store` in order, as float16. Each encoder has a device of its own."""
    starts = range(0, len(store), SHARD_PASSAGES)
    shards = {start: folder / f"{start:012}.npy" for start in starts}
    waiting = [
        range(start, min(start + SHARD_PASSAGES, len(store)))
        for start, path in shards.items()
        if not path.exists()
    ]
    idle: SimpleQueue[TextEncoder] = SimpleQueue()
    for encoder in encoders:
        idle.put(encoder)

    def encode(positions: range) -> int:
        encoder = idle.get()
        try:
            vectors = encoder.encode([passage.text for passage in store.passages(positions)])
        finally:
            idle.put(encoder)
        with atomic_file(shards[positions.start]) as file:
            np.save(file, vectors.astype(np.float16))
        return len(positions)

    done = len(store) - sum(map(len, waiting))
    workers = ThreadPoolExecutor(len(encoders))
    try:
        with Progress("Encoding passages", len(store), done) as progress:
            for count in workers.map(encode, waiting):
                progress.advance(count)
    finally:
        workers.shutdown(cancel_futures=True)
    return list(shards.values())
