"""A sentence forming, step by step, on stderr."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Mapping
from typing import Any

_SECONDS_A_STEP, _SECONDS_IN_ALL = 0.1, 2.5


def show_trace(record: Mapping[str, Any]) -> None:
    """Words from a passage are green in a terminal, and starred elsewhere."""
    from radi.text.sources import from_passages

    steps, live = record["steps"], sys.stderr.isatty()
    mark = "\x1b[32m{}\x1b[0m" if live and not os.environ.get("NO_COLOR") else "{}*"
    for number, step in enumerate(steps, start=1):
        words = step.split()
        taken = from_passages(words, record["concepts"], record["passages"])
        shown = [mark.format(w) if given else w for w, given in zip(words, taken, strict=True)]
        print(f"{number:3}  {' '.join(shown)}", file=sys.stderr, flush=True)
        if live:
            time.sleep(min(_SECONDS_A_STEP, _SECONDS_IN_ALL / len(steps)))
    print(f"     ({mark.format('word')}: from a passage)", file=sys.stderr)
