"""One file over HTTP, from a server that may be busy or break off."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from radi.console import notice
from radi.progress import Progress

_CHUNK_BYTES, _TIMEOUT_SECONDS, _TRIES_AT_A_BODY = 1 << 16, 60, 3
_SECONDS_WORTH_TELLING = 5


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


def fetch(url: str, file: str, pooch: object, bar: bool = False) -> None:
    """A downloader for pooch, whose own cannot be given a session."""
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
