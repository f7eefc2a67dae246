"""The references that a command was pointed at, and what to call them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from radi.data.datasets import data_name, load_split
from radi.data.layouts import split_of
from radi.data.records import Example
from radi.errors import RadiError


class ReferenceSet(NamedTuple):
    examples: list[Example]
    data: str
    split: str


def load_references(path: str, split: str | None = None, **columns: str | None) -> ReferenceSet:
    """Without `split`, a data set gives dev, and a single file is the split in its name."""
    examples = load_split(path, split or "dev", **columns)
    if not all(example.references for example in examples):
        raise RadiError(
            f"{path} has no references; name a file or split that has them "
            "(predictions come first, and CommonGen withholds the references of test)"
        )
    file = Path(path).expanduser()
    named = (split_of(file) or "unknown") if file.is_file() else "dev"
    return ReferenceSet(examples, data_name(path, examples), split or named)
