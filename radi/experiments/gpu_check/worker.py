"""The process in which checks run, so that one that hangs or crashes does not stop the others."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from radi.experiments.children import become_child, fork_server


class Worker:
    """It starts on the first call, and again after a call that failed."""

    def __init__(self, folder: Path, device: str) -> None:
        self.log, self._device = folder / "log.txt", device
        self._pool: ProcessPoolExecutor | None = None
        self._group: int | None = None

    def call(self, function: Callable[[], Any], seconds: float) -> Any:
        try:
            if self._pool is None:
                on_cpu = self._device == "cpu"
                context = fork_server() if on_cpu else multiprocessing.get_context("spawn")
                self._pool = ProcessPoolExecutor(1, context)
                self._group = self._pool.submit(_enter, self.log, on_cpu).result()
            return self._pool.submit(function).result(seconds)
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


def _enter(log: Path, on_cpu: bool) -> int:
    """Work in the log's folder, and lead a process group. Returns the group's id."""
    os.setsid()
    os.chdir(log.parent)
    os.environ |= {"RADI_CACHE": str(log.parent / "cache"), "HF_HUB_OFFLINE": "1"}
    if on_cpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    multiprocessing.set_start_method(None, force=True)  # Loaders then start as in any other run.
    become_child(log, when_orphaned=lambda: os.killpg(0, signal.SIGKILL))
    return os.getpid()
