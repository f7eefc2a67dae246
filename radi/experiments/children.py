"""Child processes that are forked from a server, which imports the slow libraries only once.

Those imports are most of a small run's time. CUDA does not survive a fork.
"""

from __future__ import annotations

import multiprocessing
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from multiprocessing.context import ForkServerContext

_SLOW_IMPORTS = ["radi.training.run", "pandas", "spacy.lang.en"]  # An absent one is skipped.


def fork_server() -> ForkServerContext:
    multiprocessing.set_forkserver_preload(_SLOW_IMPORTS)
    return multiprocessing.get_context("forkserver")


def become_child(log: Path, when_orphaned: Callable[[], None]) -> None:
    """Send this process's output to `log`, and call `when_orphaned` if its starter ends first."""

    def watch() -> None:
        # The system's own signal would not come: the parent that it knows is the server.
        starter = multiprocessing.parent_process()
        assert starter
        starter.join()
        when_orphaned()

    with log.open("ab") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    threading.Thread(target=watch, daemon=True).start()
