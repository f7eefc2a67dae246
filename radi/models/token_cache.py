"""Token ids of the training texts: made once, and memory-mapped by every run, rank and loader."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from radi.console import track
from radi.runs.atomic import atomic_file
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

_VERSION = 1


def token_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode(text, add_special_tokens=False).ids


class TokenCache:
    def __init__(self, tokenizer: Tokenizer, texts: Collection[str]) -> None:
        by_key = dict(sorted((_key(text), text) for text in texts))
        keys = np.fromiter(by_key, dtype=np.int64)
        name = fingerprint(_VERSION, tokenizer.to_str(), hashlib.sha256(keys.tobytes()).hexdigest())
        path = cache_folder("tokens", f"{name}.arrow").absolute()
        with suppress(OSError, pa.ArrowInvalid):
            self.__setstate__(path)
            return
        rows = (token_ids(tokenizer, text) for text in track(by_key.values(), "Tokenising"))
        ids = pa.array(rows, pa.large_list(pa.int32()), size=len(keys))
        table = pa.record_batch([keys, ids], names=["key", "ids"])
        with atomic_file(path) as file, pa.ipc.new_file(file, table.schema) as writer:
            writer.write_batch(table)
        self.__setstate__(path)

    def get(self, text: str) -> list[int] | None:
        key = _key(text)
        at = self._keys.searchsorted(key)
        if at == len(self._keys) or self._keys[at] != key:
            return None
        return self._ids[self._starts[at] : self._starts[at + 1]].tolist()

    def __getstate__(self) -> Path:
        return self._path

    def __setstate__(self, path: Path) -> None:
        keys, ids = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0).columns
        self._path: Path = path
        self._keys, self._starts = keys.to_numpy(), ids.offsets.to_numpy()
        self._ids = ids.values.to_numpy()


def _key(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
