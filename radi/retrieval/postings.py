"""The inverted index of one segment of passages, as memory-mapped arrays."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radi.console import track
from radi.retrieval.analyser import term_key, terms
from radi.retrieval.store import read_segment, segment_files
from radi.runs.atomic import atomic_folder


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
