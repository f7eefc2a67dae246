"""The references that a command was pointed at, and what to call them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from radi.config.evaluation import QA_PROTOCOL
from radi.config.schema import Config
from radi.data.datasets import data_name, load_split
from radi.data.layouts import split_of
from radi.data.question_layouts import Question
from radi.data.questions import load_questions, questions_name
from radi.data.records import Example
from radi.errors import RadiError


class ReferenceSet(NamedTuple):
    examples: list[Example]
    data: str
    split: str


def reference_set(
    given: Sequence[Sequence[str] | str] | str | Path,
    split: str | None,
    protocol: str,
    config: Config,
) -> ReferenceSet:
    """From a data set, or from each example's references."""
    data, answers = config.data, protocol == QA_PROTOCOL
    if isinstance(given, str | Path):
        if answers:
            return load_answers(str(given), split, config.eval.limit)
        columns = {"source_column": data.source_column, "target_column": data.target_column}
        return load_references(str(given), split, **columns)
    listed = [(own,) if isinstance(own, str) else tuple(own) for own in given]
    for number, own in enumerate(listed or [()], start=1):
        if not (own and all(isinstance(text, str) for text in own)):
            raise RadiError(f"references, item {number}: give one or more strings for each example")
    examples = [(Question if answers else Example)(references=own) for own in listed]
    return ReferenceSet(examples, "the given references", split or "unknown")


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
