"""The errors that users see."""

from __future__ import annotations

import importlib
from types import ModuleType


class RadiError(Exception):
    """Bad input or a missing resource. The message is one line: the place and the remedy."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or fail with the line that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RadiError(
            f"{module} cannot be imported ({first_line(error)}); "
            f"in radi's folder, run: pip install '.[{extra}]'"
        ) from error
