"""A sweep file and its command-line changes, as rows of settings with their labels."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, get_origin

from radi.config.bundled import RECIPES
from radi.config.keys import flatten, keys_beside, value_of
from radi.config.recipes import parse_overrides, with_settings
from radi.config.schema import Config
from radi.config.yaml_file import read_yaml
from radi.errors import RadiError

EVALUATE = "evaluate"
"""The axis that names a MODEL to evaluate, in place of training one."""
AT_EVALUATION = "at_evaluation."
"""The prefix of a key that changes only once the cell's model is trained."""

_SWEEPS = RECIPES / "sweeps"
_FIELDS = ("recipe", "set", "grid", "seeds", "baseline")
_MOST_CELLS = 10_000

Settings = dict[str, Any]
_Block = dict[str, list[Any]]
"""The values of each axis. Its rows are all their combinations."""
_RETRIEVERS = {"none": "no retrieval", "bm25": "BM25", "dpr": "DPR", "lucene": "Lucene"}
"""Folders are named by these, so "DPR" stays. What is printed names the encoder instead."""
_PLACE_IN_LABEL = {"retrieval.kind": -1, "retrieval.top_k": 1}
_LONGEST_SLUG = 60


@dataclass
class Grid:
    path: Path
    folder: Path
    recipe: str | None
    shared: Settings
    rows: list[Settings]
    seeds: list[int | None]
    baseline: Settings | None


def read_grid(sweep: str, overrides: Sequence[str] = ()) -> Grid:
    """An override replaces an axis's values, adds an axis if it is a list, or holds for all."""
    path = _find(sweep)
    saved = read_yaml(path)
    unknown = [name for name in saved if name not in _FIELDS]
    if unknown:
        raise RadiError(
            f"{path}: a sweep has no field '{unknown[0]}'; it takes {', '.join(_FIELDS)}, "
            "and config keys go under set or grid"
        )
    shared = _typed_settings(_mapping(saved.get("set"), "set", path), path)
    blocks = [_block(_mapping(one, "grid", path), path) for one in _listed(saved.get("grid"))]
    seeds = [_typed("seed", seed, path) for seed in _listed(saved.get("seeds")) if seed is not None]
    baseline = _typed_settings(_mapping(saved.get("baseline"), "baseline", path), path)
    # A block that is only the baseline stays as it is, if another block has the axis.
    control = {name: [value] for name, value in baseline.items()}
    for name, values in _changes(overrides).items():
        having = [block for block in blocks if name in block]
        having = [block for block in having if block != control] or having
        if name == "seed":
            seeds = values
        elif having or len(values) > 1 or name.startswith(AT_EVALUATION):
            for block in having or blocks:
                block[name] = values
        else:
            shared[name] = values[0]
    if any("run.dir" in block for block in blocks):
        raise RadiError(f"{path}: run.dir cannot be an axis; it is the folder of all the runs")
    folder = Path(shared.pop("run.dir", None) or f"runs/{path.stem}").expanduser()
    rows = _rows(blocks, len(seeds), path)
    recipe = _recipe(saved.get("recipe"), path)
    return Grid(path, folder, recipe, shared, rows, [*seeds] or [None], baseline or None)


def _find(sweep: str) -> Path:
    for path in (Path(sweep).expanduser(), _SWEEPS / f"{sweep}.yaml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in _SWEEPS.glob("*.yaml")))
    raise RadiError(f"{sweep}: no such sweep or file; give a YAML file or one of {names}")


def _recipe(name: Any, sweep: Path) -> str | None:
    if name is None:
        return None
    beside = sweep.parent / Path(str(name)).expanduser()
    return str(beside if beside.is_file() else name)


def _mapping(value: Any, field: str, path: Path) -> Settings:
    if not isinstance(value, Mapping | None):
        raise RadiError(f"{path}: {field} holds {value!r}; write 'key: value' lines there")
    return flatten(value or {})


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _block(axes: Settings, path: Path) -> _Block:
    for name, values in axes.items():
        if values == []:
            raise RadiError(f"{path}: the axis {name} has no values; write [[]] for an empty list")
    return {name: [_typed(name, v, path) for v in _listed(values)] for name, values in axes.items()}


def _typed_settings(settings: Settings, path: Path) -> Settings:
    return {name: _typed(name, value, path) for name, value in settings.items()}


def _typed(name: str, value: Any, origin: object) -> Any:
    if name == EVALUATE:
        return None if value is None else str(value)
    key = name.removeprefix(AT_EVALUATION)
    return value_of(with_settings(Config(), {key: value}, str(origin)), key)


def _changes(overrides: Sequence[str]) -> _Block:
    changes = {}
    for override in overrides:
        name, _, text = override.partition("=")
        bare = name.removeprefix(AT_EVALUATION)
        key, texts = keys_beside(bare).get(bare), [text]
        takes_a_list = key and get_origin(key.type) is list
        if text.startswith("[") and text.endswith("]") and not takes_a_list:
            texts = [item.strip(" '\"") for item in text[1:-1].split(",")]
        if name == EVALUATE:
            changes[name] = [one or None for one in texts]
            continue
        singles = [f"{bare}={one}" for one in texts] if "=" in override else [override]
        values = [parse_overrides([single])[bare.strip()] for single in singles]
        changes[name.strip()] = [_typed(name.strip(), value, "command line") for value in values]
    return changes


def _rows(blocks: Sequence[_Block], seeds: int, path: Path) -> list[Settings]:
    rows: list[Settings] = []
    for block in blocks:
        for values in product(*block.values()):
            rows.append(dict(zip(block, values, strict=True)))
            if len(rows) * max(seeds, 1) > _MOST_CELLS:
                raise RadiError(f"{path}: has over {_MOST_CELLS:,} cells; split the sweep")
    if not any(rows):
        raise RadiError(
            f"{path}: has no grid; add one, such as 'grid: {{retrieval.top_k: [3, 5]}}'"
        )
    return rows


def split_at_evaluation(settings: Settings) -> tuple[Settings, Settings]:
    """The settings without that prefix, and those that had it."""
    first, later = {}, {}
    for name, value in settings.items():
        if name.startswith(AT_EVALUATION):
            later[name.removeprefix(AT_EVALUATION)] = value
        else:
            first[name] = value
    return first, later


def row_label(row: Settings, exact: bool = False) -> str:
    """`exact` spells keys and values out, for rows whose short labels would be equal."""
    if row.get("retrieval.kind") == "none":
        row = {name: value for name, value in row.items() if name != "retrieval.top_k"}
    shown = {name: v for name, v in row.items() if name != "seed" and (name, v) != (EVALUATE, None)}
    if exact:
        return ", ".join(f"{name}={value}" for name, value in shown.items()) or "the recipe"
    first, later = split_at_evaluation(shown)
    parts = [_part(name, value) for name, value in first.items()]
    if later:
        # The retriever first and k last, wherever a merged block has put them.
        names = sorted(later, key=lambda name: _PLACE_IN_LABEL.get(name, 0))
        parts.append("evaluated with " + ", ".join(_part(name, later[name]) for name in names))
    return ", ".join(parts) or "the recipe"


def slug(text: str) -> str:
    words = re.findall(r"[a-z0-9.]+", text.lower().replace("=", ""))
    return "-".join(words)[:_LONGEST_SLUG].strip("-.") or "cell"


def _part(name: str, value: Any) -> str:
    if name in (EVALUATE, "data.path"):
        return Path(re.sub(r"^(llm|endpoint):", "", value)).name
    if name == "retrieval.kind":
        return _RETRIEVERS.get(value, value)
    if name == "retrieval.top_k":
        return f"k={value}"
    if name == "masked.strategy":
        return "SPREAD" if value == "spread" else value
    if name == "train.fewest_passages" and value is not None:
        return f"any k from {value}"
    shown = "+".join(Path(str(item)).name for item in value) if isinstance(value, list) else value
    return f"{name.rpartition('.')[2]}={shown}"
