"""Which of a run folder's models stands for the run."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from radi.console import warn
from radi.errors import RadiError
from radi.models.storage import CONFIG, read_settings
from radi.runs.checkpoint import TornCheckpointError
from radi.runs.folder import RunFolder

Model = TypeVar("Model")


def model_of_run(
    run: RunFolder, weights: str, read: Callable[[Path, str], Model]
) -> tuple[Model, int | None]:
    """The exported model; or, while the run is unfinished, its newest whole checkpoint and step."""
    run.identity()
    steps = run.saved_steps()
    if run.model.is_dir():
        origin = read_settings({CONFIG: (run.model / CONFIG).read_bytes()}, run.model)[0]["origin"]
        if not steps or steps[-1] <= origin["trained_to"]:
            exported = run.model if weights == "ema" else run.checkpoint(origin["step"])
            return read(exported, weights), None
    for step in reversed(steps):
        try:
            return read(run.checkpoint(step), weights), step
        except TornCheckpointError:
            warn(f"{run.checkpoint(step)} is truncated or damaged; trying the one before")
    raise RadiError(f"{run.path}: has no checkpoint yet; wait for one, or train again")
