"""A `radi` command in a process of its own, which logs to a file and stops when its parent does."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol

_SET_PARENT_DEATH_SIGNAL = 1
_SLOW_IMPORTS = ["radi.training.run", "pandas", "spacy.lang.en"]  # An absent one is skipped.


class Process(Protocol):
    def poll(self) -> int | None:
        """The exit status, or minus the signal; None while it runs."""

    def terminate(self) -> None: ...

    def wait(self) -> object: ...


def launched(arguments: Sequence[str], log: Path, environment: Mapping[str, str]) -> Process:
    with log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "radi", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            preexec_fn=_stop_with_the_parent if sys.platform == "linux" else None,
        )


class Forked:
    """Forked from a server that imports the libraries once, which is most of a small job's time.

    Only for one CPU process: CUDA does not survive a fork, and Lightning starts further ranks by
    repeating the command line.
    """

    def __init__(self, arguments: Sequence[str], log: Path, environment: Mapping[str, str]) -> None:
        # The server's libraries read this as they load.
        os.environ["OMP_NUM_THREADS"] = environment["OMP_NUM_THREADS"]
        log.touch()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_SLOW_IMPORTS)
        self._process = context.Process(target=_run, args=(arguments, log, dict(environment)))
        self._process.start()

    def poll(self) -> int | None:
        return self._process.exitcode

    def terminate(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        self._process.join()


def _run(arguments: Sequence[str], log: Path, environment: Mapping[str, str]) -> None:
    with log.open("ab") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    os.environ.clear()
    os.environ.update(environment)
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    sys.argv = ["radi", *arguments]
    import_module("radi.__main__").main()


def _stop_with_the_parent() -> None:
    """So that the cells of a killed sweep save and free their GPUs."""
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)


def _stop_with_the_sweep() -> None:
    """A forked cell's own parent is the server, which outlives the sweep."""
    if sweep := multiprocessing.parent_process():
        sweep.join()
        os.kill(os.getpid(), signal.SIGTERM)
