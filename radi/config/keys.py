"""The schema as a flat list of dotted keys, and those that name a path."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

from radi.config.bundled import SAMPLE_NAME
from radi.config.schema import Config
from radi.registry import REGISTRIES, Registry, registries_of

PATH_KEYS = (
    *("retrieval.encoder", "retrieval.query_encoder", "retrieval.reranker"),
    *("data.path", "data.train_path", "retrieval.corpus", "retrieval.index", "retrieval.hits"),
    *("train.init", "train.teacher", "model.pretrained", "model.genie.pretrained"),
)


class Key(NamedTuple):
    type: Any
    default: Any
    meaning: str = ""
    choices: tuple[str, ...] | Registry = ()
    minimum: float | None = None
    maximum: float | None = None
    may_change: bool = False


class Plugin(NamedTuple):
    registry: Registry
    name: str

    @property
    def installed(self) -> bool:
        return self.name in self.registry

    @property
    def settings(self) -> Any:
        """The dataclass of its keys."""
        return self.registry[self.name].Settings

    def is_used_by(self, config: Config) -> bool:
        choosing = [name for name, key in all_keys().items() if key.choices is self.registry]
        chosen = [value_of(config, name) for name in choosing]
        return any(self.name in (one if isinstance(one, list) else [one]) for one in chosen)


@cache
def all_keys() -> dict[str, Key]:
    return dict(_walk(Config(), ""))


def plugin_of(name: str) -> Plugin | None:
    """For a key of the form SECTION.PLUGIN.FIELD, whether or not that plugin is installed."""
    section, *rest = name.split(".")
    registries = registries_of(section)
    if len(rest) != 2 or not registries or any(rest[0] in one.built_in for one in registries):
        return None
    return Plugin(next((one for one in registries if rest[0] in one), registries[0]), rest[0])


def keys_beside(name: str) -> dict[str, Key]:
    """radi's keys, and those of the plugin that `name` belongs to."""
    plugin = plugin_of(name)
    if plugin and plugin.installed:
        prefix = name.rpartition(".")[0] + "."
        return all_keys() | dict(_walk(plugin.settings(), prefix))
    return all_keys()


def value_of(config: Config, name: str) -> Any:
    if plugin_of(name):
        return values_of(config).get(name, keys_beside(name)[name].default)
    return reduce(getattr, name.split("."), config)


def as_dict(config: Config) -> dict[str, Any]:
    """Nested as in a recipe."""
    nested = dataclasses.asdict(config)
    del nested["chosen"]
    for section in {registry.section for registry in REGISTRIES.values()}:
        nested[section] |= nested[section].pop("options")
    return nested


def values_of(config: Config) -> dict[str, Any]:
    return flatten(as_dict(config))


def differences(config: Config, other: Config) -> dict[str, Any]:
    """The values of `config` that `other` does not share."""
    ours, theirs = values_of(config), values_of(other)
    # A plugin's key is among the values only where it is not at its default.
    ours |= {name: value_of(config, name) for name in theirs if name not in ours}
    return {n: value for n, value in ours.items() if n not in theirs or theirs[n] != value}


def flatten(settings: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    flat = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _walk(section: Any, prefix: str) -> Iterator[tuple[str, Key]]:
    types = get_type_hints(type(section))
    for field in dataclasses.fields(section):
        value = getattr(section, field.name)
        if dataclasses.is_dataclass(value):
            yield from _walk(value, f"{prefix}{field.name}.")
        elif field.compare and not isinstance(value, dict):
            yield prefix + field.name, Key(types[field.name], value, **field.metadata)


def with_absolute_paths(config: Config) -> Config:
    """So that the stored config works from any folder. Hub names and `sample` stay as they are."""
    config = copy.deepcopy(config)
    for name in PATH_KEYS:
        value = value_of(config, name)
        if value:
            section, _, key = name.rpartition(".")
            whole = list(map(absolute, value)) if isinstance(value, list) else absolute(value)
            setattr(value_of(config, section), key, whole)
    return config


def absolute(path: str) -> str:
    found = Path(path).expanduser()
    return str(found.resolve()) if path != SAMPLE_NAME and found.exists() else path
