"""Plain text as paragraphs for pre-training, in flat memory however large the corpus."""

from __future__ import annotations

import os
import shutil
import struct
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, overload

from radi.data.records import Example
from radi.errors import RadiError
from radi.progress import track
from radi.reading import read_lines
from radi.runs.atomic import PARTIAL_SUFFIX, atomic_file, exclusive
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

# In characters. English has four or five to a token, and GENIE reads 30 to 512 tokens.
_SHORTEST, _ENOUGH, _LONGEST = 150, 600, 2000

# A cache file is the texts, the offset of each and of their end, and the footer.
_VERSION = 2
_OFFSET, _SPAN = struct.Struct("<Q"), struct.Struct("<2Q")
_FOOTER = struct.Struct("<2Q")  # Where the offsets start, and the count.


class Paragraphs(Sequence[Example]):
    """The paragraphs of text files, gzipped or not, each read from a cache file when asked for."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._open(_cached([Path(file) for file in files]))

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Example: ...

    @overload
    def __getitem__(self, index: slice) -> list[Example]: ...

    def __getitem__(self, index: int | slice) -> Example | list[Example]:
        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        entry = self._offsets + _OFFSET.size * range(self._count)[index]
        # Unlike a memory map, pread leaves no pages on this process's account.
        start, end = _SPAN.unpack(os.pread(self._file, _SPAN.size, entry))
        return Example(text=os.pread(self._file, end - start, start).decode())

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self._path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._open(state["path"])

    def _open(self, path: Path) -> None:
        self._path, self._file = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        footer = os.pread(self._file, _FOOTER.size, path.stat().st_size - _FOOTER.size)
        self._offsets, self._count = _FOOTER.unpack(footer)


def _cached(files: list[Path]) -> Path:
    name = fingerprint(_VERSION, [_identity(file) for file in files])
    path = cache_folder("paragraphs", f"{name}.bin").absolute()
    if _is_whole(path):
        return path
    with exclusive(path.with_suffix(".lock"), "reading the paragraphs"):
        if not _is_whole(path):
            # A killed pass leaves a file as large as the corpus.
            for abandoned in path.parent.glob(f".{path.name}.*{PARTIAL_SUFFIX}"):
                abandoned.unlink()
            _write(path, files)
    return path


def _identity(file: Path) -> tuple[str, int, int]:
    """What tells that a file has changed, without reading all of it at every start."""
    try:
        status = file.stat()
    except OSError as error:
        raise RadiError(f"{file}: {error.strerror}; check the path") from error
    return str(file.resolve()), status.st_size, status.st_mtime_ns


def _is_whole(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size < _FOOTER.size:
        return False
    with path.open("rb") as file:
        footer_start = file.seek(-_FOOTER.size, os.SEEK_END)
        offsets, count = _FOOTER.unpack(file.read())
    return bool(offsets + _OFFSET.size * (count + 1) == footer_start)


def _write(path: Path, files: list[Path]) -> None:
    paragraphs = (text for file in files for text in _paragraphs(read_lines(file)))
    size = count = 0
    with atomic_file(path) as cache, tempfile.TemporaryFile(dir=path.parent) as offsets:
        offsets.write(_OFFSET.pack(0))
        for paragraph in track(paragraphs, "Reading paragraphs"):
            text = paragraph.encode()
            size += cache.write(text)
            count += 1
            offsets.write(_OFFSET.pack(size))
        if not count:
            name = files[0] if files else "the corpus"
            raise RadiError(f"{name}: holds no text; name plain-text files to pre-train on")
        offsets.seek(0)
        shutil.copyfileobj(offsets, cache)
        cache.write(_FOOTER.pack(size, count))


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Join short lines and split long ones. A blank line ends all but the shortest paragraphs."""
    text = ""
    for line in lines:
        words = line.split()
        text, start = " ".join([text, *words] if text else words), 0
        while len(text) - start > _LONGEST:
            space = text.rfind(" ", start + _ENOUGH, start + _LONGEST)
            end = space + 1 if space >= 0 else start + _LONGEST
            yield text[start:end].strip()
            start = end
        text = text[start:].lstrip()
        if len(text) >= (_ENOUGH if words else _SHORTEST):
            yield text
            text = ""
    if text:
        yield text
