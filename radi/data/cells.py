"""Column names, lists and concept sets, as pandas, spreadsheets and people write them."""

from __future__ import annotations

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

PASSAGE_COLUMNS = ("ctxs", "passages")
_LONGEST_LIST = 100_000
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]")
_NUMBER = r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?"
_NUMBERS = re.compile(rf"\[\s*{_NUMBER}(?:\s+{_NUMBER})+\s*\]")
_NUMPY_WRAPPING = re.compile(
    rf"(?P<text>{_QUOTED})|(?P<call>\barray\(|\bnp\.\w+\()|,\s*dtype=[\w'<]+"
)
_ID_COLUMNS = ("id", "_id", "question_id", "questionid", "qid", "gem_id")
_WHOLE_NUMBER = re.compile(r"(\d{1,18})(?:\.0*)?(?:[eE]\+?0+)?")
_SEPARATORS = re.compile(r"[\s,;#|\[\](){}\"\u201c\u201d\uff0c\u3001\u200b]+")
_PART_OF_SPEECH = re.compile(r"(?<=.)_[nv]$")


def is_missing(value: Any) -> bool:
    """pandas writes a missing value as NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_list(cell: str) -> list[str] | str:
    """The texts of a list as JSON, Python or NumPy prints it. Any other cell stays as it is."""
    if len(cell) < _LONGEST_LIST and _LIST.fullmatch(cell.strip()):
        # NumPy puts no commas between the texts, so Python would join them into one.
        with suppress(ValueError, SyntaxError):
            return [_unquoted(text) for text in re.findall(_QUOTED, cell)]
    return cell


def as_index(value: Any) -> str | None:
    """One spelling for `3`, `03` and `3.0`; None for an empty cell."""
    text = "" if is_missing(value) else str(value).strip()
    number = _WHOLE_NUMBER.fullmatch(text)
    return str(int(number[1])) if number else text or None


def id_of(row: Mapping[str, Any]) -> str:
    value = row.get(first_present(_ID_COLUMNS, row) or "")
    return "" if is_missing(value) else str(value).strip()


def as_literal(cell: str) -> Any:
    """A list or an object as JSON, Python, NumPy or pandas prints it; None for anything else."""
    texts = as_list(cell)
    if isinstance(texts, list):
        return texts
    if _NUMBERS.fullmatch(cell):
        return [json.loads(number) for number in re.findall(_NUMBER, cell)]
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(_NUMPY_WRAPPING.sub(_unwrapped, cell))
    return None


def _unwrapped(found: re.Match[str]) -> str:
    """`array([1], dtype=int32)` becomes `([1])`, and quoted text stays."""
    return "(" if found["call"] else found["text"] or ""


def _unquoted(quoted: str) -> str:
    try:
        text = json.loads(quoted, strict=False)
    except ValueError:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            text = ast.literal_eval(quoted)
    return text.encode().decode()  # Fails on half a surrogate pair.


@lru_cache(maxsize=256)
def column_key(name: str) -> str:
    """`concept_set` for `Concept Set`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def first_present(names: Iterable[str], keys: Container[str]) -> str | None:
    for name in names:
        if name in keys:
            return name
    return None


def given_concepts(given: Sequence[str] | str) -> tuple[str, ...]:
    """A user's own: a list item, or what lies between commas, is one concept.

    One of several words keeps its case, as it is often a name.
    """
    if not isinstance(given, str):
        return tuple(filter(None, map(_concept, given)))
    if "," not in given.strip(", "):
        return parse_concepts(given)
    return given_concepts([" ".join(_words(part)) for part in re.split("[,;#|]", given)])


def _concept(item: str) -> str:
    words = unicodedata.normalize("NFC", item).replace("\u200b", " ").strip(" ,;").split()
    return " ".join(words) if len(words) > 1 else _PART_OF_SPEECH.sub("", "".join(words).lower())


def parse_concepts(text: str) -> tuple[str, ...]:
    """Lower-case concepts from `dog catch`, `Dog, catch`, `dog_N#catch_V` or `['dog', 'catch']`."""
    return tuple(_PART_OF_SPEECH.sub("", word) for word in _words(text.lower()))


def _words(text: str) -> list[str]:
    parts = _SEPARATORS.split(unicodedata.normalize("NFC", text))
    words = (part.strip("'\u2018\u2019.!?") for part in parts)
    return [word for word in words if word]
