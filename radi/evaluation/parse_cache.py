"""SPICE's parses of sentences, kept in the user's cache."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from radi.errors import RadiError
from radi.runs.atomic import write_text
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

Parses = dict[str, list[list[str]]]

_FORMAT_VERSION = 1


def parse_file(sentences: list[str]) -> Path:
    """The file for a whole list of sentences, such as the references of a split."""
    name = fingerprint(sorted(set(sentences)))
    return cache_folder("spice-parses", f"{name}.v{_FORMAT_VERSION}.json")


def load_parses(file: Path) -> Parses:
    """What `save_parses` wrote. An absent or damaged file is an empty cache."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        stored = json.loads(file.read_bytes())
        if stored["checksum"] == fingerprint(stored["parses"]):
            return dict(stored["parses"])
    return {}


def save_parses(file: Path, parses: Parses) -> None:
    """A cache that cannot be written costs time, not the score."""
    with suppress(RadiError, OSError):
        write_text(file, json.dumps({"checksum": fingerprint(parses), "parses": parses}))
