"""Ending a job when one of its ranks fails, whatever the others are doing or waiting for."""

from __future__ import annotations

import os
import socket
import sys
import threading
import time
import traceback
from datetime import timedelta
from typing import Any, NamedTuple, NoReturn

import torch.distributed as dist

from radi.errors import RadiError, first_line

_PAUSE_SECONDS = 0.5
_LINGER_SECONDS = 2
_SILENCE = timedelta(minutes=10)
"""Only a node that vanishes is silent. Less might end a rank whose library holds the GIL."""
_LOST = (
    "a process of this job was killed or its node was lost; the system's or the scheduler's log "
    "says why, often a lack of memory; the same command resumes"
)


class Ending(NamedTuple):
    """How a rank's work ended. `report` is for stderr, and empty for a success."""

    status: int = 0
    report: str = ""

    @classmethod
    def of(cls, error: BaseException, place: str) -> Ending:
        if isinstance(error, RadiError):
            return cls(2, f"error: {place}: {' '.join(str(error).splitlines())}")
        trace = "".join(traceback.format_exception(error)) if isinstance(error, Exception) else ""
        return cls(1, f"{trace}error: {place} ended with {described(error)}")


def described(error: BaseException) -> str:
    name = type(error).__name__
    return f"{name}: {first_line(error)}" if str(error).strip() else name


class Watch:
    """A thread on each rank that exchanges endings, over a group that nothing else blocks.

    A rank that dies shows as a closed connection. Only the first rank speaks. The others leave
    with status 0, or a launcher might kill the first before it has spoken.
    """

    def __init__(self) -> None:
        """All ranks must make theirs together."""
        self._group: Any = dist.new_group(backend="gloo", timeout=_SILENCE)
        self._rank, self._size = dist.get_rank(), dist.get_world_size()
        self._ending: Ending | None = None
        self._leaves_anyway = False
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def end(self, error: BaseException | None) -> None:
        """Returns once all ranks have succeeded, or for the first rank to raise its own error."""
        self._leaves_anyway = not isinstance(error, Exception)
        place = f"rank {self._rank} on {socket.gethostname()}"
        self._ending = Ending() if error is None else Ending.of(error, place)
        self._thread.join()
        # This waits for gloo's threads, which abort an interpreter that shuts down under them.
        dist.destroy_process_group(self._group)
        del self._group

    def _watch(self) -> None:
        try:
            endings = self._endings()
        except RuntimeError:
            if self._leaves_anyway:
                return
            if self._rank:  # It is heard only if no launcher ends it with the first.
                time.sleep(_LINGER_SECONDS)
            _exit(Ending(1, f"error: {_LOST}"))
        failures = [ending for ending in endings if ending and ending.status]
        if not failures:
            return
        if self._rank:
            time.sleep(_LINGER_SECONDS)  # The first may still be receiving.
            _exit(Ending())
        if failures[0] is not endings[0]:
            _exit(failures[0])

    def _endings(self) -> list[Ending | None]:
        """Every rank's, as soon as one has failed or all have ended."""
        endings: list[Any] = [None] * self._size
        while True:
            dist.all_gather_object(endings, self._ending, group=self._group)
            if None not in endings or any(ending and ending.status for ending in endings):
                return endings
            # The first waits in the exchange instead, so it sees a death before a launcher does.
            if self._rank:
                time.sleep(_PAUSE_SECONDS)


def _exit(ending: Ending) -> NoReturn:
    """At once, as no exception reaches a main thread that is inside a collective."""
    try:
        if ending.report:
            start = "\r\x1b[K" if sys.stderr.isatty() else ""
            print(start + ending.report, file=sys.stderr, flush=True)
        sys.stdout.flush()
    finally:
        os._exit(ending.status)
