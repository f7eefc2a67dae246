"""The keys that name a place on the disk."""

from __future__ import annotations

import copy
from pathlib import Path

from radi.config.bundled import SAMPLE_NAME
from radi.config.keys import value_of
from radi.config.schema import Config

PATH_KEYS = (
    *("retrieval.encoder", "retrieval.query_encoder", "retrieval.reranker"),
    *("data.path", "data.train_path", "retrieval.corpus", "retrieval.index"),
    *("train.init", "model.pretrained", "model.genie.pretrained"),
)


def with_absolute_paths(config: Config) -> Config:
    """So that the stored config works from any folder. Hub names and `sample` stay as they are."""
    config = copy.deepcopy(config)
    for name in PATH_KEYS:
        if value := value_of(config, name):
            section, _, key = name.rpartition(".")
            whole = list(map(absolute, value)) if isinstance(value, list) else absolute(value)
            setattr(value_of(config, section), key, whole)
    return config


def absolute(path: str) -> str:
    place = Path(path).expanduser()
    return str(place.resolve()) if path != SAMPLE_NAME and place.exists() else path
