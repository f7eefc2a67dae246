"""The MODEL arguments that name a baseline: `copy`, `llm:NAME` and `endpoint:NAME`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radi.config.keys import absolute
from radi.config.recipes import load_config
from radi.config.schema import Config
from radi.data.records import Example, Output
from radi.errors import RadiError
from radi.models.generator import Generator
from radi.registry import TASKS
from radi.store import StoredModel

if TYPE_CHECKING:
    from radi.tasks.base import Task

COPY, LOCAL, ENDPOINT = "copy", "llm:", "endpoint:"


def is_baseline(name: str) -> bool:
    """A model of the user's that happens to be called `copy` comes first."""
    return name.startswith((LOCAL, ENDPOINT)) or (name == COPY and not Path(name).exists())


def absolute_name(name: str) -> str:
    """A MODEL, as it can be named from any folder."""
    if name.startswith(LOCAL):
        return LOCAL + absolute(name.removeprefix(LOCAL))
    return name if is_baseline(name) else absolute(name)


def describe_baseline(name: str, task: str | None) -> StoredModel:
    recipe = TASKS[task].recipe if task else None
    config = load_config(str(recipe)) if recipe else Config()
    return StoredModel(name.partition(":")[0], config, name=name, bare=True)


def check_baseline(name: str, config: Config) -> None:
    """Refuse what can be seen to be wrong without loading anything."""
    if name.endswith(":"):
        raise RadiError(f"{name} lacks the model's name; write {name}NAME")
    if name.startswith(ENDPOINT):
        config.llm.server()
    if name == COPY and not config.retrieval.enabled:
        raise RadiError("copy needs a passage; set retrieval.kind, and retrieval.top_k above 0")


def open_baseline(name: str, task: Task) -> tuple[Generator, dict[str, Any]]:
    """With all that tells it from other systems. Each kind brings in its own libraries."""
    if name == COPY:
        return _Copy(), {"name": name}
    identity = {"name": name, "prompt": task.prompt_layout()}
    if name.startswith(ENDPOINT):
        from radi.models.baselines.endpoint import EndpointGenerator

        identity["server"] = task.config.llm.server()
        return EndpointGenerator(name.removeprefix(ENDPOINT), task), identity
    from radi.models.baselines.local import LocalGenerator

    return LocalGenerator(name.removeprefix(LOCAL), task), identity


class _Copy(Generator):
    selection, batch_size = "the top passage", 1024

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        tops = (example.passages[:1] for example in examples)
        return [Output(top[0].text if top else "", len(top), model_calls=0) for top in tops]
