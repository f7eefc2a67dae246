"""Values that pandas, spreadsheets and scripts write into one cell."""

from __future__ import annotations

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any

_LONGEST_LIST = 100_000
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]")
_WHOLE_NUMBER = re.compile(r"(\d{1,18})(?:\.0*)?")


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


def _unquoted(quoted: str) -> str:
    try:
        text = json.loads(quoted, strict=False)
    except ValueError:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            text = ast.literal_eval(quoted)
    return text.encode().decode()  # Fails on half a surrogate pair.
