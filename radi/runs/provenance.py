"""Which code made a run."""

from __future__ import annotations

import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

import radi

_LIBRARIES = ("torch", "lightning", "transformers", "tokenizers", "numpy")


def versions() -> dict[str, str]:
    found = {name: version(name) for name in _LIBRARIES}
    return {"radi": radi.__version__, "python": platform.python_version(), **found}


def commit() -> str | None:
    """radi's own commit, ending in -dirty if files differ from it; None outside a checkout."""
    root = Path(radi.__file__).parent.parent
    if not (root / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        done = subprocess.run(
            [*command, "--exclude=*"], cwd=root, capture_output=True, text=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None
