"""Wrong paths, found before the seconds that importing torch takes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from radi.config.bundled import SAMPLE_NAME
from radi.config.keys import flatten
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.corpus import existing_corpus
from radi.data.hub import dataset_path, is_hub_dataset, model_folder
from radi.errors import RadiError
from radi.generation.names import is_baseline
from radi.retrieval.index import read_index


def check_paths(config: Config) -> None:
    retrieval = config.retrieval
    for path in filter(None, (config.data.path, config.data.train_path)):
        if path != SAMPLE_NAME and not is_hub_dataset(path):
            dataset_path(path, ())
    if retrieval.kind != "none" and retrieval.top_k:
        for path in retrieval.corpus:
            existing_corpus(path)
        if retrieval.index:
            read_index(Path(retrieval.index).expanduser())


def check_model(name: str | Path, settings: Mapping[str, Any]) -> None:
    """A MODEL, and the paths among the `settings` that it is to be used with."""
    check_paths(with_settings(Config(), flatten(settings), "settings"))
    path = Path(name).expanduser()
    if is_baseline(str(name)) or path.exists():
        return
    if path.suffix == ".ckpt":
        raise RadiError(f"{name}: no such checkpoint; check the path")
    model_folder(str(name), ["config.json"])
