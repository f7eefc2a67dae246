"""What a row is called, in a table and in a folder's name."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from radi.experiments.sweep.grid import AT_EVALUATION, EVALUATE, Settings

_RETRIEVERS = {"none": "no retrieval", "bm25": "BM25", "dpr": "DPR", "lucene": "Lucene"}
_LONGEST_SLUG = 60


def label(row: Settings, exact: bool = False) -> str:
    """`exact` spells keys and values out, for rows whose short labels would be equal."""
    if row.get("retrieval.kind") == "none":
        row = {name: value for name, value in row.items() if name != "retrieval.top_k"}
    parts = [
        f"{name}={value}" if exact else _part(name, value)
        for name, value in row.items()
        if name != "seed" and (name, value) != (EVALUATE, None)
    ]
    return ", ".join(parts) or "the recipe"


def slug(text: str) -> str:
    words = re.findall(r"[a-z0-9.]+", text.lower().replace("=", ""))
    return "-".join(words)[:_LONGEST_SLUG].strip("-.") or "cell"


def _part(name: str, value: Any) -> str:
    if name.startswith(AT_EVALUATION):
        return f"evaluated with {_part(name.removeprefix(AT_EVALUATION), value)}"
    if name in (EVALUATE, "data.path"):
        return Path(re.sub(r"^(llm|endpoint):", "", value)).name
    if name == "retrieval.kind":
        return _RETRIEVERS.get(value, value)
    if name == "retrieval.top_k":
        return f"k={value}"
    if name == "masked.strategy":
        return "SPREAD" if value == "spread" else value
    shown = "+".join(Path(str(item)).name for item in value) if isinstance(value, list) else value
    return f"{name.rpartition('.')[2]}={shown}"
