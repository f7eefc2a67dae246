"""The user's cache folder, all of which can be made again."""

from __future__ import annotations

import os
from pathlib import Path


def cache_folder(*parts: str) -> Path:
    """A path under `$RADI_CACHE`, else under `$XDG_CACHE_HOME/radi` or `~/.cache/radi`."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RADI_CACHE") or home / "radi").joinpath(*parts)
