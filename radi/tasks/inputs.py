"""What a user gives to `generate`, as examples."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

from radi.data.cells import id_of
from radi.data.constraints import NAMES, read_constraints
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.tasks.base import Task

Input = Sequence[str] | str | Mapping[str, Any]
_SOURCES = ("concepts", "source", "question")
_KEYS = (*_SOURCES, "passages", *NAMES, "id")


def read_inputs(
    inputs: Iterable[Input], beside: Mapping[str, Any], task: Task, origin: Mapping[str, Any]
) -> list[tuple[Example, bool]]:
    """Each example, and whether its passages were given, be it as an empty list.

    `beside` has values for keys of the inputs: a list with one for each, or a text for all.
    """
    if isinstance(inputs, str | Mapping):
        raise RadiError(f"generate takes a list of {task.inputs}")
    rows = [dict(one) if isinstance(one, Mapping) else {"source": one} for one in inputs]
    for name, values in beside.items():
        if values is None:
            continue
        if isinstance(values, str) and name != "passages":
            values = [values] * len(rows)
        if not isinstance(values, Collection) or len(values) != len(rows):
            shown = '[["A dog runs."]]' if name == "passages" else '["A dog ..."]'
            raise RadiError(
                f"{name} needs one entry for each of the {len(rows)} input(s), as in {name}={shown}"
            )
        for row, value in zip(rows, values, strict=True):
            if value is not None:
                row[name] = value
    return [_read(row, f"input {n}", task, origin) for n, row in enumerate(rows, start=1)]


def _read(
    row: Mapping[str, Any], place: str, task: Task, origin: Mapping[str, Any]
) -> tuple[Example, bool]:
    # One of radi's own records may be given back, with all that it says of its output.
    unknown = [key for key in row if key not in _KEYS]
    if unknown and "prediction" not in row:
        raise RadiError(
            f'{place}: has the unknown key "{unknown[0]}"; an input may have {", ".join(_KEYS)}'
        )
    present = (row[key] for key in _SOURCES if row.get(key) is not None)
    given = next((one for one in present if not isinstance(one, Sized) or len(one)), "")
    given = list(given) if isinstance(given, Iterator) else given
    if not (isinstance(given, str) or _are_texts(given)):
        raise RadiError(f"{place} is not text; give {task.inputs}")
    example, texts = task.example(given, origin), row.get("passages")
    if not example.query:
        raise RadiError(
            f"{place} is empty; give {task.inputs}, or a dict with one of the keys "
            f"{', '.join(_SOURCES)}"
        )
    if not (texts is None or _are_texts(texts)):
        raise RadiError(f'{place}: its passages must be a list, such as ["A dog runs."]')
    own = () if texts is None else enumerate(texts, start=1)
    example = replace(
        example,
        passages=tuple(Passage(str(number), text, "given") for number, text in own),
        id=id_of(row),
        constraints=read_constraints(row, example.concepts, place),
    )
    return example.composed(), texts is not None


def _are_texts(value: Any) -> bool:
    listed = isinstance(value, Collection) and not isinstance(value, str | Mapping)
    return listed and all(isinstance(item, str) for item in value)
