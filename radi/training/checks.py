"""What can be found wrong with a run before it starts."""

from __future__ import annotations

import copy
from pathlib import Path

from radi.config.bundled import SAMPLE_NAME
from radi.config.keys import all_keys, value_of
from radi.config.schema import Config
from radi.errors import RadiError
from radi.training.inputs import pretrains
from radi.training.tracking import check_trackers

_PATH_KEYS = ("data.path", "retrieval.corpus", "retrieval.index", "train.init", "model.pretrained")


def with_absolute_paths(config: Config) -> Config:
    """So that the stored config works from any folder. Hub names and `sample` stay as they are."""
    config = copy.deepcopy(config)
    for name in _PATH_KEYS:
        if name in all_keys() and (value := value_of(config, name)):
            section, key = name.split(".")
            absolute = list(map(_absolute, value)) if isinstance(value, list) else _absolute(value)
            setattr(getattr(config, section), key, absolute)
    return config


def check_settings(config: Config) -> None:
    """Refuse keys that contradict each other."""
    evaluates = config.eval.every and config.data.holdout and not pretrains(config)
    if evaluates and config.eval.best_by not in (None, *config.eval.metrics):
        raise RadiError(f"eval.best_by={config.eval.best_by} is not in eval.metrics; add it there")
    if config.train.export == "best" and not (evaluates and config.eval.metrics):
        raise RadiError(
            "train.export=best needs holdout scores; set data.holdout and eval.every above 0"
        )
    check_trackers(config)


def advice(config: Config) -> list[str]:
    """What a run can do without, though its user may not mean it to."""
    retrieval, notes = config.retrieval, []
    if retrieval.kind != "none" and not (retrieval.corpus or retrieval.index):
        notes.append("retrieval.corpus is unset, so only the training sentences are searched.")
    from_bert = config.model.family == "genie" and config.model.pretrained
    if from_bert and not (config.train.init or pretrains(config)):
        notes.append("train.init is unset, so GENIE's pre-trained weights are not used.")
    return notes


def _absolute(path: str) -> str:
    place = Path(path).expanduser()
    return str(place.resolve()) if path != SAMPLE_NAME and place.exists() else path
