"""What earlier releases stored, in today's form. No other module knows an earlier form.

To retire or rename a key, change its field and its uses, and add a line to a table here.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from radi.config.keys import flatten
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
}
RENAMED_KEYS: dict[str, str] = {}
RENAMED_WEIGHTS: dict[str, dict[str, str]] = {}
"""By family: a pattern for the start of a tensor's name, which no name of today matches,
and its replacement."""

_SECTIONS = {"run", "data", "retrieval", "model", "train", "eval", "sample", "tracking", "slurm"}
_AT_EVALUATION = "at_evaluation."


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
        name = stored_name.removeprefix(_AT_EVALUATION)
        prefix = stored_name.removesuffix(name)
        retired = RETIRED_KEYS.get(name)
        if retired and value == retired.default:
            continue
        if retired and retired.instead:
            replacements |= flatten(retired.instead, prefix)
        else:
            today[prefix + RENAMED_KEYS.get(name, name)] = value
    return today | replacements


def settings_of_result(report: Mapping[str, Any]) -> dict[str, Any]:
    """Those in a metrics.json. The first release had the step only under `system`."""
    step = report.get("system", {}).get("step")
    return {"step": step} | migrated_record(report.get("settings", {}))


def contents_of_result(report: Mapping[str, Any], origin: Mapping[str, Any]) -> Any:
    """Its fingerprints. The first release stored none, so the training's corpus stands in."""
    corpus = origin.get("fingerprints", {}).get("corpus")
    return report.get("fingerprints", {"corpus": corpus} if corpus else {})


def migrated_weights(family: str, by_name: dict[str, T]) -> dict[str, T]:
    """A state dict, or an optimiser's state by parameter name."""
    for pattern, replacement in RENAMED_WEIGHTS.get(family, {}).items():
        start = re.compile(f"^(?:{pattern})")
        by_name = {start.sub(replacement, name): value for name, value in by_name.items()}
    return by_name
