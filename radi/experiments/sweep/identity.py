"""When two cells are the same work. A digest covers the settings that can change a result."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from radi.config.keys import all_keys, differences, keys_beside
from radi.config.retrieval import DENSE_KEYS, DENSE_KINDS, FILE
from radi.config.schema import Config
from radi.models.baselines import COPY, is_baseline
from radi.models.keys import settings_read
from radi.runs.fingerprint import fingerprint
from radi.store import StoredModel

_OPERATIONAL = ("run.", "tracking.", "slurm.")
# Keys that a resumed run may change, though its result changes with them.
_EXTENDING = ("train.steps", "train.export", "train.precision")
_DECODING = ("sample.", "eval.", "llm.")
_MASKED_DECODING = tuple(
    name for name, key in all_keys().items() if name.startswith("masked.") and key.may_change
)
# Without retrieval, the corpus and the filter still decide the examples made from captions.
_WITHOUT_RETRIEVAL = ("retrieval.kind", "retrieval.corpus", "retrieval.filter")


@dataclass(frozen=True)
class Digest:
    read: str
    """Of the settings that the work reads."""
    given: str = field(compare=False)
    """Of all that were given, after which earlier releases named a folder."""

    def within(self, folder: Path) -> str:
        """The end of the name of this work's folder there."""
        return self.given if any(folder.glob(f"*-{self.given}")) else self.read


def training_digest(config: Config) -> Digest:
    settings = _effective(config)
    if config.train.export != "best":  # Else decoding the holdout chooses the weights.
        settings = _without(settings, (*_DECODING, *_MASKED_DECODING))
    return Digest(fingerprint(settings_read(settings, config))[:8], fingerprint(settings)[:8])


def result_digest(config: Config, model: object, stored: StoredModel | None = None) -> Digest:
    """`model` is a training's digest, a baseline's name, or what else tells weights apart."""
    idle: tuple[str, ...] = ("llm.",)
    if isinstance(model, str) and is_baseline(model):
        idle = ("train.", "model.", "sample.", "masked.")
        if model == COPY:
            idle += ("seed", "llm.")
    settings = _without(_effective(config), idle)
    read, given = (model.read, model.given) if isinstance(model, Digest) else (model, model)
    return Digest(
        fingerprint(read, settings_read(settings, config, stored))[:8],
        fingerprint(given, settings)[:8],
    )


def _effective(config: Config) -> dict[str, Any]:
    """Only what differs from the defaults, so that a new key leaves old digests as they are."""
    settings = {
        name: value
        for name, value in differences(config, Config()).items()
        if not keys_beside(name)[name].may_change
        or name.startswith((*_EXTENDING, *_MASKED_DECODING))
    }
    settings = _without(settings, (*_OPERATIONAL, "sample.batch_size", "masked.batch_size"))
    retrieval = config.retrieval
    if not retrieval.enabled:
        kept = {name: settings[name] for name in _WITHOUT_RETRIEVAL if name in settings}
        return _without(settings, ("retrieval.",)) | kept | {"retrieval.kind": "none"}
    if retrieval.kind != FILE:
        settings.pop("retrieval.hits", None)
    shared = ["retrieval.precision"] if retrieval.reranker else []
    dense = tuple(name for name in DENSE_KEYS if name not in shared)
    return settings if retrieval.kind in DENSE_KINDS else _without(settings, dense)


def _without(settings: dict[str, Any], prefixes: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not name.startswith(prefixes)}
