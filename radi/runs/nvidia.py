"""The machine's NVIDIA cards, and the torch that fits them. `make install` reads this too."""

from __future__ import annotations

import subprocess
from typing import NamedTuple

OLDEST_DRIVER = {"13": 580, "12": 525}
"""For each major version of CUDA."""
_TURING, _VOLTA = 7.5, 7.0


class Card(NamedTuple):
    name: str
    driver: int
    capability: float


def cards() -> list[Card]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
        rows = [line.rsplit(",", 2) for line in listed.stdout.splitlines()]
        return [Card(name, int(driver.split(".")[0]), float(level)) for name, driver, level in rows]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def older_torch(found: list[Card]) -> str | None:
    """The last release whose usual build drives these cards, or None if today's does."""
    driver, capability = min(c.driver for c in found), min(c.capability for c in found)
    if capability < _VOLTA:
        return "2.7.1"
    return "2.10.0" if driver < OLDEST_DRIVER["13"] or capability < _TURING else None
