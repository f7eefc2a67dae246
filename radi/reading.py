"""The one way in which radi reads users' text files, however they were saved."""

from __future__ import annotations

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from radi.console import warn
from radi.errors import RadiError

MAX_LINE = 10_000_000
"""Characters in a line, or in a cell of a table."""
MAX_TEXT = 200_000_000
"""Characters in a file that is read whole."""
MAX_EXPANSION = 200
"""How many times its size a gzip file may unpack to."""

_HARMLESS_BYTES = 20_000_000
_BLOCK = 1 << 16
_GZIP_MARK = b"\x1f\x8b"
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_NEEDS_REPAIR = re.compile("[\ufeff\udc80-\udcff]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1254", "mac-roman", "gb18030", "cp932"]
_NO_EVIDENCE, _NEARLY_AS_LIKELY, _FAR_LIKELIER = 0.015, 0.8, 1.5
_ARCHIVES = {
    "a tar archive": (256, b"\0ustar"),
    "a zip archive": (0, b"PK\x03\x04"),
    "packed with bzip2": (4, b"1AY&SY"),
    "packed with xz": (0, b"\xfd7zXZ"),
    "packed with zstd": (0, b"\x28\xb5\x2f\xfd"),
}
_warn_once = cache(warn)


def read_lines(path: Path, limit: int = MAX_LINE) -> Iterator[str]:
    """Stream the lines of a file, gzipped or not, blank ones included, without their ends.

    Only LF and CRLF end a line; CR alone does so in a file that has no LF.
    """
    return chain.from_iterable(_line_batches(path, limit))


def read_text(path: Path, limit: int = MAX_TEXT) -> str:
    """A whole file of at most `limit` characters, with LF after every line."""
    parts, size = [], 0
    for lines in _line_batches(path, limit):
        parts.append("\n".join(lines) + "\n")
        size += len(parts[-1])
        if size > limit + 1:
            raise RadiError(f"{path} has over {limit:,} characters; is it the right file?")
    return "".join(parts)


def read_start(path: Path) -> str:
    """The first characters after any blank space, to tell the format of a file."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise RadiError(f"{path} is a pipe or device, which cannot be read twice; save it first")
    return next(filter(None, map(str.lstrip, _decoded_blocks(path))), "")


def unpacks_too_far(packed_bytes: int, unpacked_bytes: int) -> bool:
    return unpacked_bytes > max(_HARMLESS_BYTES, MAX_EXPANSION * packed_bytes)


def _line_batches(path: Path, limit: int) -> Iterator[list[str]]:
    """Work on a block at a time, so that a line costs next to nothing."""
    count, end = 0, ""
    pending: list[str] = []  # The line that the blocks so far leave unfinished.
    size = 0
    for block in _decoded_blocks(path):
        end = end or _line_end(block)
        if end == "\r" and "\n" in block:
            raise RadiError(f"{path} mixes CR and LF line ends; save it with one kind")
        head, found, tail = block.rpartition(end or "\n")
        if size + (block.index(found) if found else len(block)) > limit:
            raise RadiError(
                f"{path}, line {count + 1}: over {limit:,} characters long; "
                "is it the right file, with one entry on each line?"
            )
        if found:
            lines = _split("".join([*pending, head]), end, path, count)
            count += len(lines)
            pending, size = [], 0
            yield lines
        pending.append(tail)
        size += len(tail)
    if size:
        yield _split("".join(pending), end or "\n", path, count)


def _line_end(block: str) -> str:
    if "\n" in block:
        return "\n"
    return "\r" if "\r" in block.rstrip("\r") else ""


def _split(text: str, end: str, path: Path, lines_before: int) -> list[str]:
    lines = text.split(end)
    if "\r" in text:
        lines = [line.rstrip("\r") for line in lines]
    if "\0" in text:
        number = lines_before + 1 + text.count(end, 0, text.index("\0"))
        raise RadiError(f"{path}, line {number}: binary data, not text; save it as UTF-8 text")
    if not text.isascii() and _NEEDS_REPAIR.search(text):
        return _repaired(lines, path, lines_before)
    return lines


def _repaired(lines: list[str], path: Path, lines_before: int) -> list[str]:
    """Line by line, as joined files may mix encodings, and have a byte order mark each."""
    lines = [line.lstrip("\ufeff") for line in lines]
    undecoded = {
        at: line.encode("utf-8", "surrogateescape")
        for at, line in enumerate(lines)
        if _UNDECODED.search(line)
    }
    if undecoded:
        _check_code_page(b"\n".join(undecoded.values()), path, lines_before + 1 + min(undecoded))
    for at, raw in undecoded.items():
        lines[at] = raw.decode("cp1252")
    return lines


def _check_code_page(raw: bytes, path: Path, line: int) -> None:
    """Refuse what is not Windows-1252, and say so where that cannot be told."""
    from chardet import detect_all

    # chardet's best guess alone is wrong for short Western text, such as "5 °C ± 2 µm".
    western = raw.decode("cp1252", "replace")
    ours, theirs, rival = 0.0, 0.0, ""
    for guess in detect_all(raw, True, compat_names=False, include_encodings=_CODE_PAGES):
        page = guess["encoding"] or "cp1252"
        if raw.decode(page, "replace") == western:
            ours = max(ours, guess["confidence"])
        elif guess["confidence"] > theirs:
            theirs, rival = guess["confidence"], page
    if "\ufffd" in western or theirs > max(_FAR_LIKELIER * ours, _NO_EVIDENCE):
        hint = f", and may be {rival}" if rival else ""
        raise RadiError(
            f"{path}, line {line}: neither UTF-8 nor Windows-1252{hint}; save it as UTF-8"
        )
    if theirs > _NEARLY_AS_LIKELY * ours:
        _warn_once(f"{path} is read as Windows-1252, but may be {rival}; save it as UTF-8")


def _decoded_blocks(path: Path) -> Iterator[str]:
    blocks = _byte_blocks(path)
    start = next(blocks, b"")
    for kind, (at, mark) in _ARCHIVES.items():
        if start.startswith(mark, at):
            raise RadiError(f"{path} is {kind}, whatever its name says; unpack it first")
    encoding = _encoding(start)
    errors = "surrogateescape" if encoding == "utf-8" else "strict"
    try:
        yield from codecs.iterdecode(
            chain([start.removeprefix(codecs.BOM_UTF8)], blocks), encoding, errors
        )
    except UnicodeError:
        raise RadiError(f"{path} is damaged or cut-off {encoding}; save it as UTF-8") from None


def _encoding(start: bytes) -> str:
    for marks, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(marks):
            return encoding
    # In Latin UTF-16 nearly every second byte is zero. chardet misses that in a short file.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _byte_blocks(path: Path) -> Iterator[bytes]:
    # Not xopen, which trusts a file's name: a browser unpacks a download and leaves it named .gz.
    try:
        with Path(path).open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MARK else file
            while block := stream.read(_BLOCK):
                if file.seekable() and unpacks_too_far(file.tell(), stream.tell()):
                    raise RadiError(
                        f"{path} unpacks to over {MAX_EXPANSION} times its size, which text "
                        "does not; if it is the right file, unpack it first"
                    )
                yield block
    except EOFError:
        raise RadiError(f"{path} is a truncated gzip file; copy or download it again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise RadiError(f"{path} is a damaged gzip file ({error}); get it again") from None
    except FileNotFoundError:
        raise RadiError(f"{path} does not exist; check the path") from None
    except IsADirectoryError:
        raise RadiError(f"{path} is a folder; name a file") from None
    except OSError as error:
        raise RadiError(f"{path} cannot be read: {error.strerror or error}") from None
