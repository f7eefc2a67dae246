"""Writes that either finish or leave the previous version untouched, and file locks."""

from __future__ import annotations

import errno
import filecmp
import json
import os
import shutil
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from radi.console import notice
from radi.errors import RadiError

PARTIAL_SUFFIX = ".partial"


def write_error(path: Path, error: OSError) -> RadiError:
    """The one-line form of a failed write."""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "free some disk space and run again" if full else "choose a place you can write to"
    return RadiError(f"{path}: cannot write ({error.strerror or error}); {remedy}")


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A binary file that takes the name `path` once it is whole and on the disk."""
    with _partial(path) as partial:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """An empty folder that replaces `path` once the block has filled it."""
    with _partial(path) as partial:
        partial.mkdir()
        yield partial
        previous = partial.with_name(f"{partial.stem}.old{PARTIAL_SUFFIX}")
        if path.exists():
            path.rename(previous)
        partial.rename(path)
        shutil.rmtree(previous, ignore_errors=True)


@contextmanager
def renewed_folder(path: Path, ours: Container[str], overwrite: bool) -> Iterator[Path]:
    """Like `atomic_folder`, but what `path` holds beside the new entries and `ours` stays.

    Without `overwrite`, none of those may change either.
    """
    with atomic_folder(path) as partial:
        yield partial
        if not path.is_dir():
            return
        for old in sorted(path.iterdir()):
            new = partial / old.name
            if new.exists() or old.name in ours:
                if not (overwrite or _same(old, new)):
                    raise would_be_lost(old)
            elif old.is_dir() and not old.is_symlink():
                shutil.copytree(old, new, symlinks=True)
            else:
                shutil.copy2(old, new, follow_symlinks=False)


def would_be_lost(path: Path) -> RadiError:
    return RadiError(
        f"{path}: exists, and this command would not write the same; "
        "choose another --out, or add --overwrite"
    )


def _same(old: Path, new: Path) -> bool:
    if old.is_dir():
        return all(_same(entry, new / entry.name) for entry in old.iterdir())
    return new.is_file() and filecmp.cmp(old, new, shallow=False)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def replace_together(folder: Path, texts: Mapping[str, str | None]) -> None:
    """Write or remove these files, none before all are on the disk, and the last one last."""
    *_, last = texts
    with ExitStack() as staged:
        for name, text in reversed(list(texts.items())):
            if text is not None:
                file = staged.enter_context(atomic_file(folder / name))
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
        for name in (last, *(name for name, text in texts.items() if text is None)):
            (folder / name).unlink(missing_ok=True)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_text(path, json_text(value))


def remove_partial(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    partial = path.absolute().with_name(f".{path.absolute().name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        remove_partial(partial)
        yield partial
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        remove_partial(partial)


@contextmanager
def exclusive(path: Path, work: str, remedy: str | None = None) -> Iterator[None]:
    """Hold the lock file `path`, which a kill frees. With a `remedy`, refuse rather than wait."""
    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=2)
    except Timeout as error:
        if remedy:
            raise RadiError(
                f"{path.parent}: another job is {work}; wait for it to end, or {remedy}"
            ) from error
        notice(f"Waiting for another process, which is {work}.")
        lock.acquire()
    except OSError as error:
        raise write_error(path.parent, error) from error
    try:
        yield
    finally:
        lock.release()
