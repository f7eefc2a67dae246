"""The user's cache folder, all of which can be made again, and verified downloads."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from radi.errors import RadiError
from radi.runs.atomic import write_error


def cache_folder(*parts: str) -> Path:
    """A path under `$RADI_CACHE`, else under `$XDG_CACHE_HOME/radi` or `~/.cache/radi`."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RADI_CACHE") or home / "radi").joinpath(*parts)


def download(url: str, path: Path, sha256: str | None, remedy: str, bar: bool = False) -> None:
    """Fetch `url`, unless `path` has that checksum already. `remedy` ends a failure's message."""
    import pooch
    import requests

    from radi.runs.transfer import fetch

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=partial(fetch, bar=bar))
    except requests.RequestException as error:
        reply = error.response
        reason = type(error).__name__ if reply is None else f"HTTP {reply.status_code}"
        raise RadiError(f"cannot download {url} ({reason}); {remedy}") from error
    except ValueError as error:
        raise RadiError(f"{url} does not have the expected SHA-256 checksum; {remedy}") from error
    except OSError as error:
        raise write_error(path, error) from error
