"""Digests of files that are cheap to take again, to tell that a file is still what it was."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from radi.errors import RadiError
from radi.runs.atomic import write_text
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import file_fingerprint, fingerprint

_REHASHED_BYTES = 1 << 24


def remembered_fingerprint(file: Path) -> str:
    """A file's fingerprint. A large file is read again only after it has been touched."""
    status = file.stat()
    if status.st_size < _REHASHED_BYTES:
        return file_fingerprint(file)
    stamp = (str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder("fingerprints", fingerprint(*stamp))
    if note.exists():
        return note.read_text()
    digest = file_fingerprint(file)
    with suppress(RadiError):  # Without a writable cache it is only slower.
        write_text(note, digest)
    return digest


def checksums_of(folder: Path, names: Iterable[str] | None = None) -> dict[str, str]:
    """By default, of all the weights below `folder`."""
    if names is None:
        names = (file.relative_to(folder).as_posix() for file in folder.rglob("*.safetensors"))
    return {name: remembered_fingerprint(folder / name) for name in sorted(names)}


def first_changed(folder: Path, checksums: Mapping[str, str]) -> str | None:
    for name, checksum in checksums.items():
        if not (folder / name).is_file() or remembered_fingerprint(folder / name) != checksum:
            return name
    return None


def check_weights(record: Path, checksums: object) -> None:
    """`record` is the JSON file that holds `checksums`. Without any, nothing is checked."""
    name = first_changed(record.parent, checksums) if isinstance(checksums, dict) else None
    if name:
        raise RadiError(
            f"{record.parent / name}: is damaged, as it does not have its checksum; copy it again, "
            f"or if you changed it on purpose, delete the checksums in {record.name}"
        )
