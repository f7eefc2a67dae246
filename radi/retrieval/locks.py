"""Letting one of several processes do a piece of work while the others wait for it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from radi.console import notice
from radi.runs.atomic import write_error


@contextmanager
def exclusive(path: Path, work: str) -> Iterator[None]:
    """Hold the lock file `path`, however long that takes. A killed holder frees it."""
    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=2)
    except Timeout:
        notice(f"Waiting for another process, which is {work}.")
        lock.acquire()
    except OSError as error:
        raise write_error(path.parent, error) from error
    try:
        yield
    finally:
        lock.release()
