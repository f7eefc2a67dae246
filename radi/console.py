"""Notices and progress, on stderr. Only the first process of a distributed job speaks."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")

_SECONDS_BETWEEN_REDRAWS = 0.2
_SECONDS_BETWEEN_LOG_LINES = 15.0


def is_first_process() -> bool:
    """Whether this is rank 0, as far as the launcher's environment tells."""
    if "RANK" in os.environ:
        return os.environ["RANK"] == "0"
    return all(
        os.environ.get(name, "0") == "0" for name in ("LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
    )


def notice(message: str) -> None:
    if is_first_process():
        print(_clear_line() + message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    notice(f"warning: {message}")


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class Progress:
    """One line that redraws itself in a terminal, and a line now and then in a log file.

    Quick work stays silent.
    """

    def __init__(self, label: str, total: int | None = None, done: int = 0) -> None:
        self.label, self.total, self.done = label, total, done
        self._done_at_start = done
        self._started = self._shown = time.monotonic()
        self._live = sys.stderr.isatty()
        self._interval = _SECONDS_BETWEEN_REDRAWS if self._live else _SECONDS_BETWEEN_LOG_LINES

    def advance(self, count: int = 1, detail: str = "") -> None:
        self.done += count
        now = time.monotonic()
        if now - self._shown < self._interval or not is_first_process():
            return
        self._shown = now
        line = self._describe(now - self._started) + (f"  {detail}" if detail else "")
        print(_clear_line() + line, end="" if self._live else "\n", file=sys.stderr, flush=True)

    def _describe(self, elapsed: float) -> str:
        if not self.total:
            return f"{self.label}: {self.done:,}  {duration(elapsed)}"
        left = elapsed * max(self.total - self.done, 0) / max(self.done - self._done_at_start, 1)
        return f"{self.label}: {self.done:,}/{self.total:,}  {duration(left)} left"

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        print(_clear_line(), end="", file=sys.stderr, flush=True)


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` while showing progress."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with Progress(label, total) as progress:
        for item in items:
            yield item
            progress.advance()


def _clear_line() -> str:
    return "\r\x1b[K" if sys.stderr.isatty() else ""
