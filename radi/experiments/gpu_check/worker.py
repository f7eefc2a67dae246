"""The process in which checks run, so that one that hangs or crashes does not stop the others."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

LOG = "log.txt"
_SLOW_IMPORTS = [f"{__package__}.timing", "radi.training.run", "spacy.lang.en", "pandas"]


class Worker:
    """It starts on the first call, and again after a call that failed."""

    def __init__(self, folder: Path, device: str) -> None:
        self._folder, self._device = folder, device
        self._pool: ProcessPoolExecutor | None = None
        self._group: int | None = None

    def call(self, seconds: float, function: str, *arguments: object) -> Any:
        """`function` is a module of this package and a name in it, such as `checks.trains`."""
        try:
            if self._pool is None:
                self._pool = self._start()
                self._group = self._pool.submit(_enter, self._folder, self._device).result()
            return self._pool.submit(_call, function, *arguments).result(seconds)
        except BaseException:
            self.close()  # After an error, CUDA may be unusable in that process.
            raise

    def close(self) -> None:
        if self._group:
            with suppress(ProcessLookupError):
                os.killpg(self._group, signal.SIGKILL)
        if self._pool:
            self._pool.shutdown()
        self._pool = self._group = None

    def _start(self) -> ProcessPoolExecutor:
        # Forking saves the imports, but CUDA does not survive it.
        context = multiprocessing.get_context("forkserver" if self._device == "cpu" else "spawn")
        context.set_forkserver_preload(_SLOW_IMPORTS)
        return ProcessPoolExecutor(1, context)


def _enter(folder: Path, device: str) -> int:
    os.setsid()
    os.chdir(folder)
    os.environ |= {"RADI_CACHE": str(folder / "cache"), "HF_HUB_OFFLINE": "1"}
    os.environ |= {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
    multiprocessing.set_start_method(None, force=True)  # Loaders then start as in any other run.
    with Path(LOG).open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    return os.getpid()


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGKILL)


def _call(function: str, *arguments: object) -> Any:
    module, name = function.split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)(*arguments)
