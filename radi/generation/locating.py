"""What a MODEL argument names: a run folder, a checkpoint, an exported folder or a hub model."""

from __future__ import annotations

from pathlib import Path

from radi.config.keys import flatten
from radi.config.yaml_file import read_yaml
from radi.console import notice, warn
from radi.data.hub import model_folder
from radi.errors import RadiError
from radi.models.checkpoint import TornCheckpointError, read_checkpoint
from radi.models.storage import (
    CONFIG,
    SMALL_FILES,
    WEIGHTS,
    StoredModel,
    read_model_folder,
    read_settings,
)
from radi.runs.folder import RunFolder


def open_model(name: str | Path, weights: str | None = None) -> StoredModel:
    """The model, with `ema` or `raw` weights if one kind is asked for."""
    path = Path(name).expanduser()
    if (run := run_of(path)) and _trains_a_retriever(run):
        raise RadiError(
            f"{run.path}: holds a retriever, which writes no text; "
            "use it as retrieval.encoder, with retrieval.kind=dpr"
        )
    if path.is_file():
        return read_checkpoint(path).stored_model(weights or "ema", path)
    if (run := RunFolder(path)).exists():
        return _open_run(run, weights or "ema")
    if not path.exists() and path.suffix == ".ckpt":
        raise RadiError(f"{name}: no such checkpoint; check the path")
    stored = read_model_folder(model_folder(str(name), [*SMALL_FILES, WEIGHTS]))
    if weights not in (None, held := stored.origin.get("weights", weights)):
        raise RadiError(
            f"{name}: holds only the {held} weights; for eval.weights={weights}, "
            "name the run folder or a checkpoint"
        )
    return stored


def run_of(name: str | Path) -> RunFolder | None:
    """The run that a MODEL is, or is a part of."""
    path = Path(name).expanduser()
    places = (path, path.parent, path.parent.parent) if path.exists() else ()
    return next((run for run in map(RunFolder, places) if run.exists()), None)


def _trains_a_retriever(run: RunFolder) -> bool:
    return run.config.exists() and bool(flatten(read_yaml(run.config)).get("retrieval.fine_tune"))


def _open_run(run: RunFolder, weights: str) -> StoredModel:
    run.identity()
    steps = run.saved_steps()
    if run.model.is_dir():
        origin = read_settings({CONFIG: (run.model / CONFIG).read_bytes()}, run.model)[0]["origin"]
        if not steps or steps[-1] <= origin["trained_to"]:
            exported = run.checkpoint(origin["step"])
            return open_model(run.model if weights == "ema" else exported, weights)
    for step in reversed(steps):
        try:
            stored = open_model(run.checkpoint(step), weights)
        except TornCheckpointError:
            warn(f"{run.checkpoint(step)} is truncated or damaged; trying the one before")
        else:
            notice(f"{run.path} has not finished; using its checkpoint of step {step:,}.")
            return stored
    raise RadiError(f"{run.path}: has no checkpoint yet; wait for one, or train again")
