"""The errors that users see."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import NamedTuple

_EXTRA = re.compile(r"(?P<name>[\w.-]+)(?P<version>[^;]*?) *;.*extra == ['\"](?P<extra>[\w-]+).*")
_OLDEST_PYTHON = re.compile(r"python_(?:full_)?version >= ['\"]([\d.]+)")


class RadiError(Exception):
    """Bad input or a missing resource. The message is one line: the place and the remedy."""


class AmbiguousColumnsError(RadiError):
    """Two columns could have one role. No later download mends that, so a dry run refuses it."""


class Requirement(NamedTuple):
    name: str
    version: str
    python: str | None


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


@contextmanager
def file_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise RadiError(
            f"{error.filename}: {error.strerror}; check the path and its permissions"
        ) from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or fail with the line that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RadiError(
            f"{module} cannot be imported ({first_line(error)}); {how_to_install(extra)}"
        ) from error


def extras() -> dict[str, list[Requirement]]:
    """What each extra of the installed radi requires."""
    from importlib import metadata

    found: dict[str, list[Requirement]] = {}
    with suppress(metadata.PackageNotFoundError):
        for line in metadata.requires("radi") or []:
            match = _EXTRA.fullmatch(line)
            if match:
                python = _OLDEST_PYTHON.search(line)
                requirement = Requirement(match["name"], match["version"], python and python[1])
                found.setdefault(match["extra"], []).append(requirement)
    return found


def how_to_install(extra: str) -> str:
    """It names the extra's packages, which works whether radi came from a clone, wheel or URL."""
    wanted = extras().get(extra)
    if not wanted:
        return f"in radi's folder, run: pip install '.[{extra}]'"
    packages = " ".join(f"'{one.name}{one.version}'" for one in wanted)
    needs = next((f" (Python {one.python} or later)" for one in wanted if one.python), "")
    return f"for the {extra} extra{needs}, run: pip install {packages}"
