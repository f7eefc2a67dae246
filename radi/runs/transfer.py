"""Verified downloads, from a server that may be busy or break off."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import pooch
import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from radi.console import notice
from radi.errors import RadiError
from radi.progress import Progress
from radi.runs.atomic import write_error

_CHUNK_BYTES, _TIMEOUT_SECONDS, _TRIES_AT_A_BODY = 1 << 16, 60, 3
_SECONDS_WORTH_TELLING = 5
_WRONG_CHECKSUM = "does not have the expected SHA-256 checksum"


class _AnnouncedRetry(Retry):
    def sleep(self, response: Any = None) -> None:
        seconds = self.get_retry_after(response) if response else None
        if seconds and seconds >= _SECONDS_WORTH_TELLING:
            notice(f"The server asks for a pause of {seconds:,.0f} s (HTTP {response.status}).")
        super().sleep(response)


# It waits as long as Retry-After says, else 0, 2, 4, 8 and 16 s. No network shows after 2 s.
_RETRY = _AnnouncedRetry(
    total=5,
    connect=2,
    other=2,
    backoff_factor=1,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    raise_on_status=False,
)


def has_checksum(file: Path, sha256: str) -> bool:
    return file.is_file() and pooch.file_hash(file) == sha256


def check_copy(folder: Path, name: str, sha256: str, origin: str) -> Path:
    """The file `name` in a folder that stands in for a download. `origin` says where to get it."""
    file = folder / name
    if not file.is_file():
        raise RadiError(f"{folder} lacks {name}; get it {origin}")
    if not has_checksum(file, sha256):
        raise RadiError(f"{file} {_WRONG_CHECKSUM}; get it again {origin}")
    return file


def download(url: str, path: Path, sha256: str | None, remedy: str, bar: bool = False) -> Path:
    """Fetch `url`, unless `path` has that checksum already. `remedy` ends a failure's message."""
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=partial(_fetch, bar=bar))
    except requests.RequestException as error:
        reply = error.response
        reason = type(error).__name__ if reply is None else f"HTTP {reply.status_code}"
        raise RadiError(f"cannot download {url} ({reason}); {remedy}") from error
    except ValueError as error:
        raise RadiError(f"{url} {_WRONG_CHECKSUM}; {remedy}") from error
    except OSError as error:
        raise write_error(path, error) from error
    return path


def _fetch(url: str, file: str, _: object, bar: bool) -> None:
    """In place of pooch's downloader, whose retries ignore Retry-After and also repeat a 404."""
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
        # Retry covers a request only until its headers have come.
        for tries_left in reversed(range(_TRIES_AT_A_BODY)):
            with session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
                reply.raise_for_status()
                try:
                    return _save(reply, file, bar)
                except requests.RequestException:
                    if not tries_left:
                        raise


def _save(reply: requests.Response, file: str, bar: bool) -> None:
    size = int(reply.headers.get("Content-Length", 0)) or None
    with (
        Path(file).open("wb") as saved,
        Progress("Downloading bytes", size, quiet=not bar) as progress,
    ):
        for chunk in reply.iter_content(_CHUNK_BYTES):
            progress.update(saved.write(chunk))
