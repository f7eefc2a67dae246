"""A model folder to hand on, with a card that says what is in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from radi.bundle import ELSEWHERE, bundled, copy_into, refuse_absent
from radi.config.data import DataConfig
from radi.config.evaluation import EvalConfig
from radi.config.keys import PATH_KEYS, value_of, with_absolute_paths
from radi.config.migration import settings_of_result
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.datasets import COMMONGEN
from radi.data.files import parse_json
from radi.errors import RadiError
from radi.models.card import model_card
from radi.models.keys import refuse_idle_keys, usable_keys
from radi.reading import read_text
from radi.retrieval.sources import Sources
from radi.store import StoredModel, check_destination, new_model_in, open_model, run_of
from radi.tasks.base import task_of
from radi.text.words import normalised_words

_OF_ONE_EVALUATION = ("limit", "split", "oracle", "devices", "trace", "prediction_column")


def export_model(
    name: str,
    out: Path,
    weights: str | None,
    settings: Mapping[str, Any],
    compact: bool,
    with_corpus: bool = False,
    overwrite: bool = False,
) -> StoredModel:
    """`settings` become the exported model's defaults."""
    check_destination(out)
    stored = open_model(name, weights)
    if stored.bare:
        raise RadiError(f"{name}: is a bare backbone, with nothing to export; use it as it is")
    stored.storage.check_use(stored, stored.config)
    refuse_idle_keys(settings, usable_keys(stored, "export"))
    # The run's scores are not those of other settings, or of rounded weights.
    report = None if settings or compact else _own_report(name, stored)
    usual = {f"eval.{key}": getattr(EvalConfig, key) for key in _OF_ONE_EVALUATION}
    changed = with_settings(stored.config, usual | dict(settings), "settings")
    if not compact:  # A compact model keeps no path of this machine.
        changed = with_absolute_paths(changed)
    stored.config = replace(changed, model=stored.config.model)
    task = task_of(stored.config)
    task.check_metrics(stored="eval.metrics" not in settings)
    if "data.path" in settings:
        task.check_default_data()
    if {"retrieval.corpus", "retrieval.index", "retrieval.hits"} & settings.keys():
        stored.origin.get("fingerprints", {}).pop("corpus", None)
    sources: dict[str, Path] = {}
    if with_corpus:
        refuse_absent(name, stored.config, settings, None)
        task.check_retrieval()
        stored.config, sources = bundled(_with_encoders_named(stored.config))
    if compact:
        _strip(stored, settings)
    with new_model_in(out, stored.family, overwrite) as place:
        stored.storage.save(stored, place, model_card(stored, task, report), compact)
        copy_into(place, sources)
    return stored


def _with_encoders_named(config: Config) -> Config:
    """An index records where its encoders lay, which is of no use on another machine."""
    retrieval = config.retrieval
    towers = Sources(retrieval).towers if retrieval.enabled and retrieval.index else None
    if towers:
        own = towers.query.name if towers.query.name != towers.passage.name else None
        retrieval = replace(retrieval, encoder=towers.passage.name, query_encoder=own)
    return replace(config, retrieval=retrieval)


def _strip(stored: StoredModel, settings: Mapping[str, Any]) -> None:
    """Take out what only made sense on this machine, and the references."""
    names = {
        name: _last_name(value_of(stored.config, name))
        for name in PATH_KEYS
        if name not in settings
    }
    if stored.origin.get("data") == COMMONGEN and "data.path" not in settings:
        names["data.path"] = DataConfig.path
    usual = Config()
    stored.config = replace(
        with_settings(stored.config, names, "settings"),
        run=usual.run,
        slurm=usual.slurm,
        tracking=usual.tracking,
    )
    stored.origin |= {"bits": 8, "data": Path(stored.origin.get("data") or "").name or None}
    # The leak filter compares sets of words.
    stored.blocked_references = sorted(
        {" ".join(sorted(set(normalised_words(s)))) for s in stored.blocked_references}
    )
    if not stored.config.retrieval.include_train:
        stored.train_sentences = []


def _last_name(path: Any) -> Any:
    if isinstance(path, list):
        return list(map(_last_name, path))
    return ELSEWHERE + Path(path).name if path and Path(path).is_absolute() else path


def _own_report(name: str, stored: StoredModel) -> dict[str, Any] | None:
    """The run's own evaluation, if it was of these very weights."""
    run = run_of(name)
    path = run and run.evaluations / "dev" / "metrics.json"
    if not (path and path.is_file()):
        return None
    report = parse_json(read_text(path), path)
    try:
        settings = settings_of_result(report)
        scored = settings["step"], settings["eval.weights"]
    except (LookupError, TypeError, AttributeError):
        raise RadiError(f"{path}: is no result of radi's; delete it, or evaluate again") from None
    return report if scored == (stored.origin.get("step"), stored.origin.get("weights")) else None
