"""Any MODEL as a system that retrieves and writes: trained here, a masked backbone, or a baseline.

Each kind is imported when it is asked for, as they all bring in torch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from radi.config.bundled import RECIPES
from radi.config.keys import flatten, value_of
from radi.config.recipes import load_config, with_settings
from radi.config.schema import Config
from radi.config.unread import COPYING, MASKED, PROMPTING, Keys, unread_by, warn_of_unread
from radi.config.usable import FOR_EVALUATING, FOR_MASKED, FOR_PROMPTING, refuse_idle_keys, usable
from radi.console import warn
from radi.errors import RadiError
from radi.generation.names import COPY, ENDPOINT, is_baseline

if TYPE_CHECKING:
    from radi.data.records import Example
    from radi.generation.writing import Generator, Output
    from radi.retrieval.search import PassageSearch

_RECIPE_FOR_QUESTIONS = RECIPES / "spread.yaml"


class System(Protocol):
    """A `Generator`, with all that evaluating it takes."""

    config: Config

    @property
    def identity(self) -> dict[str, Any]:
        """`name`, and whatever else fixes the weights."""

    @property
    def writer(self) -> Generator: ...

    @property
    def unfiltered(self) -> bool: ...

    @property
    def selection(self) -> str: ...

    def search(self, references: Iterable[str] = ()) -> PassageSearch: ...

    def write(self, examples: Sequence[Example]) -> list[Output]: ...


@dataclass
class Prompted:
    """A system whose retrieval is set by its config alone."""

    config: Config
    writer: Generator
    identity: dict[str, Any]
    search: Callable[..., PassageSearch]
    selection: str = "one sample"

    @property
    def unfiltered(self) -> bool:
        return not self.config.retrieval.filter

    def write(self, examples: Sequence[Example]) -> list[Output]:
        return self.writer.write(examples)


class Trained(NamedTuple):
    config: Config
    step: int | None
    reads: Keys


def open_system(
    name: str, settings: Mapping[str, Any], recipe: str | None = None, task: str | None = None
) -> System:
    """Settings come from the model, if it has any, then from `recipe`, then from `settings`."""
    settings = flatten(settings) | ({"data.task": task} if task else {})
    if is_baseline(name):
        from radi.generation.baselines.opening import open_baseline

        refuse_idle_keys(settings, FOR_PROMPTING)
        base = load_config(recipe) if recipe else default_config(name, settings)
        config = with_settings(base, settings, "settings")
        check_system(name, config)
        warn_of_unread(settings, unread_keys(name, None, config))
        return open_baseline(name, config)

    from radi.generation import masked

    if masked.is_masked_model(name):
        return open_masked(name, settings, recipe)

    from radi.generation.loaded import load_generator

    trained = trained_settings(name) if recipe else None
    of_recipe = (
        _differences(load_config(str(recipe)), trained.config, FOR_EVALUATING) if trained else {}
    )
    generator = load_generator(name, settings, FOR_EVALUATING, beneath=of_recipe)
    if generator.config.data.task == "qa" and generator.stored.config.data.task != "qa":
        warn(f"{name} was not trained to answer questions; use a masked model, or llm:NAME")
    return generator


def trained_settings(name: str) -> Trained | None:
    """How radi trained this MODEL; None for a baseline or a bare backbone."""
    if is_baseline(name):
        return None
    from radi.generation.locating import open_model
    from radi.generation.masked import is_masked_model
    from radi.models.masked.storage import find_fine_tune

    if not is_masked_model(name):
        stored = open_model(name)
        return Trained(stored.config, stored.origin.get("step"), stored.model.reads)
    fine_tune = find_fine_tune(name)
    return Trained(fine_tune.config, fine_tune.origin.get("step"), MASKED) if fine_tune else None


def unread_keys(name: str, trained: Trained | None, config: Config) -> dict[str, str]:
    """What evaluating this MODEL ignores."""
    if trained:
        return unread_by(trained.reads, Path(name).name, config)
    if is_baseline(name):
        return unread_by(COPYING if name == COPY else PROMPTING, name, config)
    return unread_by(MASKED, "a masked model", config) if config.data.task == "qa" else {}


def default_config(name: str, settings: Mapping[str, Any]) -> Config:
    """For a MODEL without settings of its own."""
    if not is_baseline(name):
        from radi.generation import masked

        return masked.default_config(name)
    asked = settings.get("data.task") == "qa"
    return load_config(str(_RECIPE_FOR_QUESTIONS)) if asked else Config()


def check_system(name: str, config: Config) -> None:
    """Refuse what can be seen to be wrong without loading anything."""
    if name.endswith(":"):
        raise RadiError(f"{name} lacks the model's name; write {name}NAME")
    if name.startswith(ENDPOINT):
        config.llm.server()
    if name == COPY and (config.retrieval.kind == "none" or not config.retrieval.top_k):
        raise RadiError("copy needs a passage; set retrieval.kind, and retrieval.top_k above 0")


def open_masked(
    name: str, settings: Mapping[str, Any], recipe: str | None, device: str | None = None
) -> Prompted:
    from radi.generation.masked import MaskedWriter, stored_config
    from radi.generation.questions import question_search

    settings = given = flatten(settings)
    refuse_idle_keys(settings, FOR_MASKED)
    if (base := stored_config(name)) is None:
        base = load_config(recipe) if recipe else default_config(name, settings)
    elif recipe:
        settings = _differences(load_config(recipe), base, FOR_MASKED) | dict(settings)
    config = with_settings(base, settings, "settings")
    if config.data.task != "qa":
        raise RadiError(f"{name} is a masked model, which answers questions; set data.task=qa")
    warn_of_unread(given, unread_by(MASKED, "a masked model", config))
    writer = MaskedWriter(name, config, device)
    return Prompted(
        config, writer, writer.identity, lambda *_: question_search(config, config.eval.split)
    )


def _differences(recipe: Config, stored: Config, allowed: tuple[str, ...]) -> dict[str, Any]:
    names = [key for key in usable(allowed) if value_of(recipe, key) != value_of(stored, key)]
    if "retrieval.encoder" in names:  # Set alone, it would unset its partner.
        names.append("retrieval.query_encoder")
    return {name: value_of(recipe, name) for name in names}
