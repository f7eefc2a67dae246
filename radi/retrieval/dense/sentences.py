"""A sentence encoder for metrics, which is fetched only when a text needs it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.retrieval.dense.towers import TextEncoder, find_towers


class LazyEncoder:
    def __init__(self, name: str) -> None:
        self.name = name

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return _load(self.name).encode(texts)


@lru_cache(maxsize=1)
def _load(name: str) -> TextEncoder:
    """On the CPU, so that it never competes with the model under test for a GPU's memory."""
    return find_towers(RetrievalConfig(encoder=name)).passage.open()
