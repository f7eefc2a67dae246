"""Progress on stderr."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

from radi.console import is_first_process

T = TypeVar("T")
_SECONDS_BETWEEN_REDRAWS = 0.2
_SECONDS_BETWEEN_LOG_LINES = 15.0


class Progress(tqdm):
    """A bar in a terminal, and a line now and then in a log file. Quick work stays silent."""

    monitor_interval = 0  # No thread, which a fork would inherit.

    def __init__(
        self, label: str, total: int | None = None, done: int = 0, quiet: bool = False
    ) -> None:
        self._live = sys.stderr.isatty()
        seconds = _SECONDS_BETWEEN_REDRAWS if self._live else _SECONDS_BETWEEN_LOG_LINES
        super().__init__(
            desc=label,
            total=total,
            initial=done,
            disable=quiet or not is_first_process(),
            leave=False,
            delay=seconds,
            mininterval=seconds,
            smoothing=0,
            miniters=1,
            bar_format="{desc}: "
            + ("{n:,}/{total:,}  {remaining} left" if total else "{n:,}  {elapsed}")
            + "{postfix}",
        )

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if not self._live and msg is None:
            print(self, file=sys.stderr, flush=True)
        return self._live and super().display(msg, pos)


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` while showing progress."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with Progress(label, total) as progress:
        for item in items:
            yield item
            progress.update()
