"""Passages on disk, in memory-mapped Arrow files of up to a million each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from radi.data.records import Passage
from radi.progress import track
from radi.retrieval.index import damaged_index
from radi.runs.atomic import atomic_file

SEGMENT_PASSAGES = 1 << 20
_SEGMENT_CHARACTERS = 1 << 27
_SCHEMA = pa.schema([(name, pa.string()) for name in ("id", "text", "source")])


def segment_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("passages-*.arrow"))


def read_segment(path: Path) -> pa.RecordBatch:
    source = pa.memory_map(str(path))
    try:
        return pa.ipc.open_file(source).get_batch(0)
    except (pa.ArrowException, OSError) as error:
        raise damaged_index(path.parent, f"{path.name} is truncated or overwritten") from error


def write_passages(folder: Path, passages: Iterable[Passage]) -> None:
    """Store a stream of passages, passing over those that an interrupted call has stored."""
    stored = segment_files(folder)
    skipped = sum(len(read_segment(path)) for path in stored)
    remaining = islice(track(passages, "Reading passages"), skipped, None)
    for number, segment in enumerate(_segments(remaining), len(stored)):
        with (
            atomic_file(folder / f"passages-{number:05}.arrow") as file,
            pa.ipc.new_file(file, _SCHEMA) as writer,
        ):
            writer.write_batch(segment)


def _segments(passages: Iterator[Passage]) -> Iterator[pa.RecordBatch]:
    while True:
        ids, texts, sources, characters = [], [], [], 0
        for passage in islice(passages, SEGMENT_PASSAGES):
            ids.append(passage.id)
            texts.append(passage.text)
            sources.append(passage.source)
            characters += len(passage.text)
            if characters > _SEGMENT_CHARACTERS:
                break
        if not ids:
            return
        yield pa.record_batch([ids, texts, sources], schema=_SCHEMA)


class PassageStore:
    """The passages of several indexes, numbered in one sequence."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.files = [path for folder in folders for path in segment_files(folder)]
        self._segments = [read_segment(path) for path in self.files]
        self.starts = np.cumsum([0, *map(len, self._segments)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def passages(self, positions: Sequence[int]) -> list[Passage]:
        wanted = np.asarray(positions, np.int64)
        homes = np.searchsorted(self.starts, wanted, side="right") - 1
        found: dict[int, Passage] = {}
        for home in np.unique(homes):
            here = wanted[homes == home]
            # Given a NumPy array, Arrow would spend time on importing pandas.
            offsets = pa.py_buffer(here - self.starts[home])
            indices = pa.Array.from_buffers(pa.int64(), len(here), [None, offsets])
            rows = self._segments[home].take(indices)
            columns = (column.to_pylist() for column in rows.columns)
            found.update(zip(here.tolist(), map(Passage, *columns), strict=True))
        return [found[position] for position in wanted.tolist()]
