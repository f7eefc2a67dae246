"""Notices, on stderr. Only the first process of a distributed job speaks."""

from __future__ import annotations

import os
import sys


def is_first_process() -> bool:
    """Whether this is rank 0, as far as the launcher's environment tells."""
    if "RANK" in os.environ:
        return os.environ["RANK"] == "0"
    return all(
        os.environ.get(name, "0") == "0" for name in ("LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
    )


def notice(message: str) -> None:
    if is_first_process():
        erase_progress = "\r\x1b[K" if sys.stderr.isatty() else ""
        print(erase_progress + message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    notice(f"warning: {message}")
