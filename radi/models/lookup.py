"""From a MODEL argument and settings to a stored model and its config, without loading it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from radi.bundle import refuse_absent
from radi.config.keys import differences, flatten
from radi.config.recipes import load_config, with_settings
from radi.config.schema import Config
from radi.errors import RadiError
from radi.models.baselines import check_baseline, describe_baseline, is_baseline
from radi.models.keys import is_usable, refuse_idle_keys, unread_by, usable_keys, warn_of_unread
from radi.retrieval.paths import check_paths
from radi.runs.folder import RunFolder
from radi.store import StoredModel, open_model


def find_model(name: str | Path, settings: Mapping[str, Any]) -> StoredModel:
    """Any MODEL, baselines included. Nothing large is read."""
    if is_baseline(str(name)):
        return describe_baseline(str(name), settings.get("data.task"))
    stored, path = open_model(name, settings.get("eval.weights")), Path(name).expanduser()
    wants_raw = settings.get("eval.weights", stored.config.eval.weights) == "raw"
    has_both = path.is_file() or RunFolder(path).exists()
    return open_model(name, "raw") if wants_raw and has_both else stored


def check_use(stored: StoredModel, config: Config) -> None:
    if stored.bare and is_baseline(stored.name):
        check_baseline(stored.name, config)
    else:
        stored.storage.check_use(stored, config)


def model_and_settings(
    name: str | Path,
    settings: Mapping[str, Any],
    purpose: str = "generate",
    recipe: str | None = None,
) -> tuple[StoredModel, Config]:
    """Settings come from the model, if it has any, then from `recipe`, then from `settings`."""
    settings = given = flatten(settings)
    check_paths(with_settings(Config(), given, "settings"))
    stored = find_model(name, given)
    allowed, base = usable_keys(stored, purpose), stored.config
    refuse_idle_keys(given, allowed)
    # The devices that it was once evaluated on say nothing of this machine.
    base.eval.devices = 1
    if recipe and stored.bare:
        base = load_config(recipe)
    elif recipe:
        changes = _changes_by(load_config(recipe), base, allowed)
        settings = changes | given
        if "eval.weights" in changes:
            stored = find_model(name, settings)
    config = replace(with_settings(base, settings, "settings"), model=base.model)
    from radi.retrieval.search import fall_back  # Slow, so only after the checks of keys and paths.
    from radi.tasks.base import task_of

    if not stored.bare and "retrieval.corpus" not in settings:
        fall_back(config.retrieval)
    if not stored.bare and purpose == "evaluate":
        data = None if "data.task" in given else stored.origin.get("data")
        refuse_absent(stored.name, config, settings, data)
    config.eval.weights = stored.origin.get("weights", config.eval.weights)
    check_use(stored, config)
    if purpose == "evaluate":
        task_of(config).check_metrics(stored="eval.metrics" not in given)
    warn_of_unread(unread_by(stored, config, given))
    return stored, config


def _changes_by(recipe: Config, base: Config, allowed: tuple[str, ...]) -> dict[str, Any]:
    changes = {n: v for n, v in differences(recipe, base).items() if is_usable(n, allowed)}
    if "retrieval.encoder" in changes:  # Set alone, it would unset its partner.
        changes["retrieval.query_encoder"] = recipe.retrieval.query_encoder
    return changes


def checkpoints_of(run: str | Path, wanted: str | Sequence[int]) -> list[Path]:
    """`wanted` is "all", steps, or steps between commas."""
    folder = RunFolder(Path(run).expanduser())
    if not folder.exists():
        raise RadiError(f"{run}: is no run folder, which --checkpoints needs; check the path")
    saved = {str(step): folder.checkpoint(step) for step in folder.saved_steps()}
    steps = wanted.replace(",", " ").split() if isinstance(wanted, str) else [*map(str, wanted)]
    steps = list(saved) if steps == ["all"] else steps
    if not saved:
        raise RadiError(f"{run}: has no checkpoint yet; wait for one, or train again")
    if not steps or any(step not in saved for step in steps):
        raise RadiError(
            f"{run}: has checkpoints of the steps {', '.join(saved)}; name some, or all"
        )
    return [path for step, path in saved.items() if step in steps]


def find_teacher(config: Config) -> tuple[StoredModel, Config]:
    """A trained model decodes as it is stored, and a baseline by the run's own `llm` keys."""
    stored = find_model(str(config.train.teacher), {"data.task": config.data.task})
    settings = config if stored.bare else stored.config
    check_use(stored, settings)
    return stored, settings
