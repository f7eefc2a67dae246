"""What an exported model retrieves from: copied into its folder, or named where it is absent."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from radi.config.bundled import SAMPLE_NAME
from radi.config.keys import value_of
from radi.config.recipes import with_settings
from radi.config.retrieval import DENSE_KINDS, FILE
from radi.config.schema import Config
from radi.data.corpus import corpus_path, files_below
from radi.errors import RadiError
from radi.progress import track
from radi.runs.folder import RunFolder

BUNDLE = "retrieval"
"""The folder within a model. A stored path that starts with `BUNDLED` lies in it."""
BUNDLED = f"<model>/{BUNDLE}/"
ELSEWHERE = ".../"
"""Starts a stored path whose folders were taken off."""


def paths_in_use(config: Config) -> dict[str, list[str]]:
    """By key, what retrieval reads beside the training sentences. Hub models are among them."""
    retrieval = config.retrieval
    if not retrieval.enabled:
        return {}
    if retrieval.kind == FILE:
        keys = ["retrieval.corpus", "retrieval.hits"]
    else:
        keys = ["retrieval.index" if retrieval.index else "retrieval.corpus"]
    if retrieval.kind in DENSE_KINDS:
        keys += ["retrieval.encoder", "retrieval.query_encoder"]
    values = {key: value_of(config, key) for key in (*keys, "retrieval.reranker")}
    return {key: v if isinstance(v, list) else [v] for key, v in values.items() if v}


def is_local(path: str) -> bool:
    """Whether a stored path is of its maker's machine: not radi's own, the hub's or bundled."""
    return Path(path).is_absolute() or path.startswith(ELSEWHERE)


def to_supply(config: Config) -> dict[str, list[str]]:
    """The paths in use that another machine must have a copy of."""
    local = {key: list(filter(is_local, paths)) for key, paths in paths_in_use(config).items()}
    return {key: paths for key, paths in local.items() if paths}


def refuse_absent(name: str, config: Config, given: Collection[str], data: str | None) -> None:
    """Name all that a model lacks here. `data` is what it was trained on, if that is needed."""
    wanted = to_supply(config)
    if data and is_local(config.data.path):
        wanted["data.path"] = [config.data.path]
    lacking = {
        key: ", ".join(Path(path).name for path in paths)
        for key, paths in wanted.items()
        if key not in given and not all(Path(path).exists() for path in paths)
    }
    if not lacking:
        return
    if data and "data.path" in lacking and data != config.data.path:
        lacking["data.path"] = data  # A known data set's name says more than its folder's.
    remedy = " and ".join(f"{key}=PATH for its copy of {what}" for key, what in lacking.items())
    if lacking.keys() != {"data.path"}:
        remedy += "; or ask its maker for 'radi export --with-corpus', or give retrieval.kind=none"
    raise RadiError(f"{name}: needs what this machine lacks; give {remedy}")


def bundled(config: Config) -> tuple[Config, dict[str, Path]]:
    """`config` as it is stored with its files, and the file or folder for each of its paths."""
    settings: dict[str, Any] = {"retrieval.corpus": []} if config.retrieval.index else {}
    sources: dict[str, Path] = {}
    for key, paths in paths_in_use(config).items():
        stored = []
        for number, path in enumerate(paths, 1):
            source = corpus_path(path)
            if path == SAMPLE_NAME or not source.exists():  # It comes with radi, or from the hub.
                stored.append(path)
                continue
            # Under its own name, of which the passages' ids are made.
            stored.append(f"{BUNDLED}{key.removeprefix('retrieval.')}-{number}/{source.name}")
            sources[stored[-1]] = RunFolder(source).model if RunFolder(source).exists() else source
        settings[key] = stored if isinstance(value_of(config, key), list) else stored[0]
    return with_settings(config, settings, "settings"), sources


def copy_into(model: Path, sources: dict[str, Path]) -> None:
    for stored, source in sources.items():
        target = model / BUNDLE / stored.removeprefix(BUNDLED)
        inner = files_below(source) if source.is_dir() else []
        copies = {file: target / file.relative_to(source) for file in inner} or {source: target}
        for file, copy in track(copies.items(), f"Copying {source.name}"):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def within(folder: Path, config: Config) -> Config:
    """`config` with the paths that its bundled files have in the model's `folder`."""

    def placed(path: str) -> str:
        if not path.startswith(BUNDLED):
            return path
        if ".." in Path(path).parts:
            raise RadiError(f"{folder}: its setting {path} leads out of it; export it again")
        return str(folder.absolute() / BUNDLE / path.removeprefix(BUNDLED))

    for key, paths in paths_in_use(config).items():
        name = key.removeprefix("retrieval.")
        is_a_list = isinstance(value_of(config, key), list)
        setattr(config.retrieval, name, [*map(placed, paths)] if is_a_list else placed(paths[0]))
    return config
