"""The places that a config names. This module imports nothing slow."""

from __future__ import annotations

from pathlib import Path

from radi.config.bundled import SAMPLE_NAME
from radi.config.retrieval import FILE
from radi.config.schema import Config
from radi.data.corpus import existing_corpus
from radi.data.hub import dataset_path, is_hub_dataset
from radi.errors import RadiError


def check_paths(config: Config) -> None:
    """Find wrong paths before the seconds that importing torch takes."""
    retrieval = config.retrieval
    for path in filter(None, (config.data.path, config.data.train_path)):
        if path != SAMPLE_NAME and not is_hub_dataset(path):
            dataset_path(path, ())
    if not retrieval.enabled:
        return
    for path in retrieval.corpus:
        existing_corpus(path)
    for path in retrieval.hits:
        if retrieval.kind == FILE and not Path(path).expanduser().is_file():
            raise RadiError(f"retrieval.hits: {path} is no file; check the path")
    if retrieval.index:
        from radi.retrieval.index import read_index

        read_index(Path(retrieval.index).expanduser())
