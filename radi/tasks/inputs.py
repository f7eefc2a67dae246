"""What a user gives to `generate`, as examples."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.tasks.base import Task

Input = Sequence[str] | str | Mapping[str, Any]
_FIELDS = ("concepts", "source", "question")


def read_inputs(
    inputs: Iterable[Input],
    passages: Sequence[Sequence[str]] | None,
    task: Task,
    origin: Mapping[str, Any],
) -> list[tuple[Example, bool]]:
    """Each example, and whether its passages were given, be it as an empty list."""
    if isinstance(inputs, str | Mapping):
        raise RadiError(f"generate takes a list of {task.inputs}")
    inputs = list(inputs)
    if passages is not None and len(passages) != len(inputs):
        raise RadiError(
            f"there are {len(passages)} lists of passages for {len(inputs)} input(s); "
            'give one for each, as in passages=[["A dog runs."]]'
        )
    asked = []
    for number, given in enumerate(inputs, start=1):
        texts = None if passages is None else passages[number - 1]
        if isinstance(given, Mapping):
            if "passage" in given:
                raise RadiError(f'input {number}: has the key "passage"; name it "passages"')
            texts = given.get("passages") if texts is None else texts
            given = next(filter(None, map(given.get, _FIELDS)), "")
        elif isinstance(given, Iterator):
            given = list(given)
        if not (isinstance(given, str) or _are_texts(given)):
            raise RadiError(f"input {number} is not text; give {task.inputs}")
        example = task.example(given, origin)
        if not example.query:
            raise RadiError(
                f"input {number} is empty; give {task.inputs}, or a dict with one of the keys "
                f"{', '.join(_FIELDS)}"
            )
        if not (texts is None or _are_texts(texts)):
            raise RadiError(f'input {number}: its passages must be a list, such as ["A dog runs."]')
        own = () if texts is None else enumerate(texts, start=1)
        example = replace(
            example, passages=tuple(Passage(str(n), text, "given") for n, text in own)
        )
        asked.append((example, texts is not None))
    return asked


def _are_texts(value: Any) -> bool:
    listed = isinstance(value, Collection) and not isinstance(value, str | Mapping)
    return listed and all(isinstance(item, str) for item in value)
