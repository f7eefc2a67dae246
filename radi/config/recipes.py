"""Recipes and key=value overrides, checked against the schema."""

from __future__ import annotations

import copy
import dataclasses
import difflib
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from radi.config.bundled import RECIPES
from radi.config.keys import Key, all_keys, as_dict, flatten, keys_beside, plugin_of
from radi.config.migration import is_stored_recipe, migrated_config, refuse_earlier_key
from radi.config.schema import Config
from radi.config.yaml_file import read_yaml
from radi.errors import RadiError, first_line

MAX_REFERENCES = 16
"""`${key}` references in one recipe. Each can multiply the length of a value."""

_REFERENCE = re.compile(r"\$\{(?!oc\.env:\w+\})")
_COMMAND_LINE = "command line"
_FOR_TEXT = {"model.source_length": 0, "model.target_length": 0, "model.verbatim": True}
_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def load_config(recipe: str, overrides: Sequence[str] = ()) -> Config:
    """A shipped recipe or a YAML file, with `overrides` on top."""
    config = with_overrides(_load_recipe(_find_recipe(recipe, Path()), ()), overrides)
    if config.run.dir == Config().run.dir:
        config.run.dir = f"runs/{Path(recipe).stem}"
    return config


def with_overrides(config: Config, overrides: Sequence[str]) -> Config:
    return with_settings(config, parse_overrides(overrides), _COMMAND_LINE)


def looks_like_override(argument: str) -> bool:
    """Whether an argument is `key=value`, rather than text that may hold an equals sign."""
    return re.match(r"[A-Za-z_][\w.]+=", argument) is not None


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    """`key=value` arguments by key. Values stay text until their key's type is known."""
    # OmegaConf.from_dotlist reads them as YAML, so that run.dir=007 would be 7 and `#` a comment.
    settings: dict[str, Any] = {}
    for override in overrides:
        name, equals, text = override.partition("=")
        if not equals:
            raise RadiError(f"{_COMMAND_LINE}: '{override}' is not a setting; write key=value")
        key = _find_key(name.strip(), _COMMAND_LINE)
        if get_origin(key.type) is list and text.startswith("[") and text.endswith("]"):
            value: Any = [item.strip(" '\"") for item in text[1:-1].split(",") if item.strip()]
        else:
            value = None if text in ("null", "") else text
        settings[name.strip()] = value
    return settings


def with_settings(config: Config, settings: Mapping[str, Any], origin: str) -> Config:
    """A copy of `config` with nested or dotted `settings`. Errors name `origin`."""
    settings = flatten(settings)
    if len(_REFERENCE.findall(str(settings))) > MAX_REFERENCES:
        raise RadiError(f"{origin}: has over {MAX_REFERENCES} ${{key}} references; write them out")
    if settings.get("train.keep_checkpoints") == "all":
        settings["train.keep_checkpoints"] = 0
    if "retrieval.encoder" in settings:
        # An earlier layer's query encoder belongs to the encoder that is being replaced.
        settings = {"retrieval.query_encoder": None, **settings}
    if settings.get("data.task") == "text" != config.data.task:
        # An earlier layer's lengths were chosen for other data.
        settings = {**_FOR_TEXT, **settings}
    typed = OmegaConf.structured(_sections_for(settings, config))
    for name, value in settings.items():
        if value is None and any(known.startswith(f"{name}.") for known in all_keys()):
            continue  # A section whose keys are all commented out.
        key = _find_key(name, origin)
        plugin = plugin_of(name)
        if plugin:
            section, owner, attribute = name.split(".")
            own = OmegaConf.structured(plugin.settings)
            _update(own, attribute, value, key, f"{origin}: {name}")
            values = {**typed[section].options.get(owner, {}), attribute: own[attribute]}
            if own[attribute] == key.default:
                del values[attribute]
            typed[section].options[owner] = values
        else:
            _update(typed, name, value, key, f"{origin}: {name}")
    changed = dataclasses.replace(copy.deepcopy(config), **vars(OmegaConf.to_object(typed)))
    changed.chosen = sorted({*config.chosen, *settings})
    return changed


def _update(typed: DictConfig, path: str, value: Any, key: Key, subject: str) -> None:
    if get_origin(key.type) is list:
        value = _as_list(value, key)
    try:
        OmegaConf.update(typed, path, value, merge=False)
        value = OmegaConf.select(typed, path, throw_on_missing=True)
        items = list(value) if get_origin(key.type) is list else [value]
    except (OmegaConfBaseException, OverflowError) as error:
        wanted = _TYPE_NAMES.get((get_args(key.type) or (key.type,))[0], "another value")
        problem = first_line(error) if "${" in str(value) else f"it takes {wanted}"
        raise RadiError(f"{subject} cannot be {value!r}; {problem}") from error
    for item in items:
        if OmegaConf.is_config(item):
            raise RadiError(f"{subject} cannot hold {item}; it takes a plain list")
        wanted = "" if item is None else _unmet(key, item)
        if wanted:
            raise RadiError(f"{subject} cannot be {item!r}; it takes {wanted}")


def to_yaml(config: Config) -> str:
    return yaml.safe_dump(as_dict(config), sort_keys=False, allow_unicode=True)


def recipe_text(config: Config) -> str:
    """The recipe that a job reads its settings from."""
    text = to_yaml(config)
    if "${" in text:
        raise RadiError("a setting holds '${', which a job's recipe cannot keep; rename it")
    return text + yaml.safe_dump({"chosen": config.chosen})


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def _sections_for(settings: Mapping[str, Any], config: Config) -> Any:
    """The part of `config` that `settings` can touch. OmegaConf is slow to take in all of it."""
    if "${" in str(settings):
        return config
    touched = {name.partition(".")[0] for name in settings}
    sections = {name: section for name, section in vars(config).items() if name in touched}
    fields = [(name, type(section)) for name, section in sections.items()]
    return dataclasses.make_dataclass("Sections", fields)(**sections)


def _find_recipe(recipe: str, beside: Path) -> Path:
    # pathlib would raise on an unknown ~user, and on too long a name.
    for path in (beside / os.path.expanduser(recipe), RECIPES / f"{recipe}.yaml"):  # noqa: PTH111
        if os.path.isfile(path):  # noqa: PTH113
            return path
    raise RadiError(
        f"{recipe}: no such recipe or file; give a YAML file or one of {', '.join(recipe_names())}"
    )


def _load_recipe(path: Path, extended_by: tuple[Path, ...]) -> Config:
    if path.resolve() in extended_by:
        raise RadiError(f"{path}: extends itself; name another recipe under 'extends'")
    settings = read_yaml(path)
    if is_stored_recipe(settings):
        settings = migrated_config(settings, str(path))
    config = Config()
    base = settings.pop("extends", None)
    if base is not None:
        try:
            base_path = _find_recipe(str(base), path.parent)
        except RadiError as error:
            raise RadiError(f"{path}: extends {error}") from None
        config = _load_recipe(base_path, (*extended_by, path.resolve()))
    chosen = settings.pop("chosen", [] if path.resolve().parent == RECIPES else None)
    config = with_settings(config, settings, str(path))
    return dataclasses.replace(config, chosen=chosen) if isinstance(chosen, list) else config


def _find_key(name: str, origin: str) -> Key:
    keys = keys_beside(name)
    if name in keys:
        return keys[name]
    refuse_earlier_key(name, origin)
    same_ending = [known for known in keys if known.endswith(f".{name}")]
    nearest = same_ending or difflib.get_close_matches(name, keys, n=1, cutoff=0.4)
    remedy = f"did you mean {' or '.join(nearest)}?" if nearest else "see docs/configuration.md"
    plugin = plugin_of(name)
    if plugin and not plugin.installed:
        remedy += f" Else install the plugin that adds '{plugin.name}'"
    raise RadiError(f"{origin}: unknown key '{name}'; {remedy}")


def _as_list(value: Any, key: Key) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str) and key.choices:
        return [item.strip() for item in value.split(",")]
    return list(value) if isinstance(value, list | tuple) else [value]


def _unmet(key: Key, value: Any) -> str:
    if key.choices and value not in key.choices:
        return getattr(key.choices, "choices", f"one of {', '.join(key.choices)}")
    if isinstance(value, float) and not math.isfinite(value):
        return "a finite number"
    if key.minimum is not None and value < key.minimum:
        return f"at least {key.minimum}"
    if key.maximum is not None and value > key.maximum:
        return f"at most {key.maximum}"
    return ""
