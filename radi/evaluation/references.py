"""The references that a command was pointed at, and what to call them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from radi.data.datasets import data_name, load_split
from radi.data.layouts import split_of
from radi.data.questions import load_questions, questions_name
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
    return ReferenceSet(examples, data_name(path, examples), split or _named_split(path))


def load_answers(path: str, split: str | None = None, limit: int | None = None) -> ReferenceSet:
    questions = load_questions(path, split or "dev")[:limit]
    return ReferenceSet(list(questions), questions_name(path), split or _named_split(path))


def _named_split(path: str) -> str:
    file = Path(path).expanduser()
    return (split_of(file) or "unknown") if file.is_file() else "dev"
