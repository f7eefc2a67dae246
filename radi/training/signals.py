"""Stopping on a signal: note it, finish the step, save."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGTERM", "SIGUSR1", "SIGINT") if hasattr(signal, name)
)
_PATIENCE_SECONDS = 5
_PARENT = "RADI_FIRST_PROCESS"
_SET_PARENT_DEATH_SIGNAL = 1


class StopRequest:
    """`number` is the signal that came while listening, or 0. A later Ctrl-C stops at once."""

    def __init__(self) -> None:
        self.number = 0

    def listen(self) -> None:
        for number in _catchable():
            signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if not self.number:
            self.number, self._asked_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._asked_at > _PATIENCE_SECONDS:
            raise KeyboardInterrupt


def _catchable() -> tuple[int, ...]:
    return STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()


def obey_only_the_parent(worker: int) -> None:
    """For loader processes: a scheduler signals them too, but the last step needs its batches."""
    if not hasattr(signal, "sigwaitinfo"):
        return

    def wait() -> None:
        while signal.sigwaitinfo(STOP_SIGNALS).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def handlers_restored() -> Iterator[None]:
    previous = {number: signal.getsignal(number) for number in _catchable()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def signal_at_parents_death(number: int) -> None:
    """Have Linux send this process a signal when its parent ends."""
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, number)


@contextmanager
def ranks_ending_together() -> Iterator[None]:
    """Ranks that Lightning starts from this process die with it, rather than hold their GPUs."""
    parent = os.environ.get(_PARENT)
    if parent and sys.platform == "linux":
        signal_at_parents_death(signal.SIGKILL)
        if os.getppid() != int(parent):
            raise SystemExit(1)
    os.environ[_PARENT] = str(os.getpid())
    try:
        yield
    finally:
        del os.environ[_PARENT]
