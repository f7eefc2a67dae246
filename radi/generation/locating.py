"""What a MODEL argument names: a run folder, a checkpoint, an exported folder or a hub model."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from radi.config.keys import flatten
from radi.config.yaml_file import read_yaml
from radi.console import notice
from radi.data.hub import model_folder
from radi.errors import RadiError
from radi.models.of_run import model_of_run
from radi.models.storage import (
    CONFIG,
    SMALL_FILES,
    WEIGHTS,
    StoredModel,
    checkpoint_model,
    read_model_folder,
    read_settings,
)
from radi.runs.checkpoint import read_checkpoint
from radi.runs.folder import RunFolder


def open_model(name: str | Path, weights: str | None = None) -> StoredModel:
    """The model, with `ema` or `raw` weights if one kind is asked for."""
    path = Path(name).expanduser()
    if (run := run_of(path)) and _setting(run, "retrieval.fine_tune"):
        raise RadiError(
            f"{run.path}: holds a retriever, which writes no text; "
            "use it as retrieval.encoder, with retrieval.kind=dpr"
        )
    if run and _setting(run, "model.family") == "masked":
        raise _masked(name)
    if path.is_file():
        checkpoint = read_checkpoint(path)
        if read_settings(checkpoint.files, path)[0].get("family") == "masked":
            raise _masked(name)
        return checkpoint_model(checkpoint, weights or "ema", path)
    if (run := RunFolder(path)).exists():
        return _open_run(run, weights or "ema")
    if not path.exists() and path.suffix == ".ckpt":
        raise RadiError(f"{name}: no such checkpoint; check the path")
    folder = model_folder(str(name), [*SMALL_FILES, WEIGHTS])
    if _is_masked_export(folder):
        raise _masked(name)
    stored = read_model_folder(folder)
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


def _setting(run: RunFolder, key: str) -> object:
    return flatten(read_yaml(run.config)).get(key) if run.config.exists() else None


def _is_masked_export(folder: Path) -> bool:
    with suppress(OSError, RadiError):
        files = {CONFIG: (folder / CONFIG).read_bytes()}
        return read_settings(files, folder)[0].get("family") == "masked"
    return False


def _masked(name: str | Path) -> RadiError:
    return RadiError(
        f"{name}: is a masked model, which answers questions; use it with 'radi answer' or "
        "'radi evaluate', or as train.init with model.family=masked"
    )


def _open_run(run: RunFolder, weights: str) -> StoredModel:
    stored, step = model_of_run(run, weights, open_model)
    if step is not None:
        notice(f"{run.path} has not finished; using its checkpoint of step {step:,}.")
    return stored
