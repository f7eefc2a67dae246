"""The MODEL arguments that name a baseline: `copy`, `llm:NAME` and `endpoint:NAME`."""

from __future__ import annotations

from pathlib import Path

from radi.config.keys import absolute

COPY, LOCAL, ENDPOINT = "copy", "llm:", "endpoint:"


def is_baseline(name: str) -> bool:
    """A model of the user's that happens to be called `copy` comes first."""
    return name.startswith((LOCAL, ENDPOINT)) or (name == COPY and not Path(name).exists())


def absolute_name(name: str) -> str:
    """A MODEL, as it can be named from any folder."""
    if name.startswith(LOCAL):
        return LOCAL + absolute(name.removeprefix(LOCAL))
    return name if is_baseline(name) else absolute(name)
