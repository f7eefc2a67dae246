"""Short, stable digests of values and files, and the seeds that derive from them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def fingerprint(*values: Any) -> str:
    """A digest of JSON-serialisable values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    """A digest of a file's bytes, wherever it lies and whenever it was copied."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()[:16]


def text_fingerprint(text: str) -> str:
    """That of a file with this text."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def derive_seed(*values: Any) -> int:
    """A 63-bit seed that depends on these values and on nothing else."""
    return int(fingerprint(*values), 16) >> 1


def weights_fingerprint(parameters: Iterable[Any]) -> str:
    """A few numbers of each tensor tell apart weights that were saved under the same name."""
    return fingerprint([weight.flatten()[-4:].tolist() for weight in parameters])
