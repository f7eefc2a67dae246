"""The settings and weights that earlier releases stored, in today's form.

To retire or rename a key, change its field and its uses, and add a line to a table here.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from radi.config.keys import differences, flatten, values_of
from radi.config.schema import Config
from radi.console import warn
from radi.errors import RadiError

T = TypeVar("T")


class Retired(NamedTuple):
    default: Any
    """What radi now always does, so that a stored setting with this value loses nothing."""
    remedy: str
    instead: Mapping[str, Any] | None = None
    """The settings that do what any other value did, if there are such."""


RETIRED_KEYS = {
    "retrieval.fine_tune": Retired(False, "set model.family=dpr", {"model.family": "dpr"}),
    "masked.blend": Retired(0.0, "choose masked.strategy=spread or low-confidence"),
    "masked.shift_states": Retired(True, "leave it out, as Dream's states are always shifted"),
    "model.ranker.metric": Retired("cider", "leave it out, as a ranker always learns CIDEr"),
    "retrieval.select": Retired("rank", "leave it out, or set retrieval.reranker"),
}
RENAMED_KEYS: dict[str, str] = {}
RENAMED_WEIGHTS: dict[str, dict[str, str]] = {}
"""By family: a pattern for the start of a tensor's name, which no name of today matches,
and its replacement."""

_SECTIONS = {"run", "data", "retrieval", "model", "train", "eval", "sample", "tracking", "slurm"}
_AT_EVALUATION = "at_evaluation."
# The first two releases named a journal after these keys, and after any other key of their
# sections that was set. This is a record of the past, and changes with no key of today.
_IN_JOURNAL_NAMES = {
    "data": "path train_path task holdout source_column target_column sentences_only "
    "caption_files caption_examples",
    "retrieval": "kind top_k corpus chunk_characters fallback index include_train filter encoder "
    "query_encoder pooling query_prefix passage_prefix precision memory_gb reranker select "
    "candidates fine_tune temperature",
    "sample": "steps candidates sampler temperature exploration block_words length batch_size "
    "precision compile",
    "masked": "strategy gen_length steps block_length temperature top_p top_k blend shift_states "
    "threshold prefix_cache batch_size precision context_length tuning.lora_rank tuning.lora_alpha "
    "tuning.freeze_embeddings tuning.mask_skew tuning.excerpt_share tuning.excerpt_words",
    "qa": "instruction",
    "llm": "shots instruction max_new_tokens temperature context batch_size precision base_url "
    "concurrency",
}
_NOT_IN_JOURNAL_NAMES = {"llm.retries", "llm.timeout", "retrieval.devices", "qa.drift_encoder"}


def refuse_earlier_key(name: str, origin: str) -> None:
    """For a key that a user typed. Only what radi itself stored is migrated."""
    if name in RETIRED_KEYS:
        raise RadiError(f"{origin}: the key {name} is retired; {RETIRED_KEYS[name].remedy}")
    if name in RENAMED_KEYS:
        raise RadiError(f"{origin}: the key {name} has a new name; write {RENAMED_KEYS[name]}")


def is_stored_recipe(settings: Mapping[str, Any]) -> bool:
    """radi writes every section into a run's config.yaml and a job's recipe. Copies count too."""
    return settings.keys() >= _SECTIONS


def migrated_config(settings: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """Stored settings that are to be run again, under dotted names."""
    today = migrated_record(settings)
    for name, retired in RETIRED_KEYS.items():
        if name in today:
            warn(f"{origin}: goes without its retired {name}={today.pop(name)}; {retired.remedy}")
    return today


def migrated_record(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a result or a sweep's cell, under dotted names.

    A retired key stays if radi can no longer do what it said, since the result is then another.
    """
    today, replacements = {}, dict[str, Any]()
    for stored_name, value in flatten(settings).items():
        prefix = _AT_EVALUATION if stored_name.startswith(_AT_EVALUATION) else ""
        name = stored_name.removeprefix(prefix)
        name = RENAMED_KEYS.get(name, name)
        retired = RETIRED_KEYS.get(name)
        if retired and value == retired.default:
            continue
        if retired and retired.instead:
            replacements |= flatten(retired.instead, prefix)
        else:
            today[prefix + name] = value
    return today | replacements


def settings_of_result(report: Mapping[str, Any]) -> dict[str, Any]:
    """Those in a metrics.json. The first release had the step only under `system`."""
    step = report.get("system", {}).get("step")
    return {"step": step} | migrated_record(report.get("settings", {}))


def is_sound_interval(bounds: list[float], report: Mapping[str, Any]) -> bool:
    """The first two releases stored one even for under 6 examples, or for equal resamples."""
    return bool(report["count"] >= 6 and bounds[1] - bounds[0] > 1e-9)


def contents_of_result(report: Mapping[str, Any], origin: Mapping[str, Any]) -> Any:
    """Its fingerprints. The first release stored none, so the training's corpus stands in."""
    corpus = origin.get("fingerprints", {}).get("corpus")
    return report.get("fingerprints", {"corpus": corpus} if corpus else {})


def earlier_journal_identity(system: Mapping[str, Any], config: Config) -> tuple[object, object]:
    """What the first two releases digested for a journal's name. The file records no settings."""
    values = values_of(config) | {name: retired.default for name, retired in RETIRED_KEYS.items()}
    values |= {old: values[new] for old, new in RENAMED_KEYS.items()}
    old_names = {new: old for old, new in RENAMED_KEYS.items()}
    changed = {old_names.get(name, name) for name in differences(config, Config())}
    names = {name for name in changed if name.partition(".")[0] in _IN_JOURNAL_NAMES}
    for section, keys in _IN_JOURNAL_NAMES.items():
        names |= {f"{section}.{key}" for key in keys.split()}
    if "backbone" not in system:  # They marked only a masked model as approximate.
        system = {name: value for name, value in system.items() if name != "approximate"}
    names = (names | {"seed", "eval.split"}) - _NOT_IN_JOURNAL_NAMES
    return system, {name: values[name] for name in names}


def migrated_weights(family: str, by_name: dict[str, T]) -> dict[str, T]:
    """A state dict, or an optimiser's state by parameter name."""
    for pattern, replacement in RENAMED_WEIGHTS.get(family, {}).items():
        start = re.compile(f"^(?:{pattern})")
        by_name = {start.sub(replacement, name): value for name, value in by_name.items()}
    return by_name
