"""Where a run starts: from its newest whole checkpoint, from `train.init`, or from nothing."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from radi.config.keys import all_keys, value_of, with_absolute_paths
from radi.config.schema import Config
from radi.console import warn
from radi.data.records import Example
from radi.errors import RadiError
from radi.generation.locating import open_model
from radi.models.families import family_class
from radi.models.storage import StoredModel, read_settings
from radi.runs import provenance
from radi.runs.checkpoint import TornCheckpointError, read_checkpoint
from radi.runs.folder import RunFolder
from radi.training.inputs import Inputs

_FREE_SECTIONS = ("run.", "eval.", "sample.", "tracking.", "slurm.")
_COMPARED_BY_CONTENT = {
    "data.path": "data",
    "data.train_path": "data",
    "retrieval.corpus": "corpus",
    "retrieval.index": "corpus",
}


def may_change(name: str) -> bool:
    """Whether a resumed run may give this key another value."""
    free = name.startswith(_FREE_SECTIONS) or name in _COMPARED_BY_CONTENT
    return free or all_keys()[name].may_change


def resume_step(folder: RunFolder, config: Config, inputs: Inputs, tidy: bool = True) -> int:
    """The step of the newest whole checkpoint, or 0. With `tidy`, torn ones are set aside."""
    for step in reversed(folder.saved_steps()):
        path = folder.checkpoint(step)
        try:
            checkpoint = read_checkpoint(path, verify=True)
        except TornCheckpointError:
            warn(f"{path} is truncated or damaged; falling back to the checkpoint before it")
            if tidy:
                path.replace(path.with_suffix(".torn"))
            continue
        description, earlier = read_settings(checkpoint.files, path)
        earlier = with_absolute_paths(earlier)  # Some runs hold an encoder's path as it was typed.
        _refuse_changes(folder, earlier, config, description["origin"]["fingerprints"], inputs)
        if step > config.train.steps:
            raise RadiError(
                f"{folder.path}: is at step {step}, past train.steps={config.train.steps}; "
                "raise train.steps, or choose another run.dir"
            )
        return step
    if folder.model.exists():
        raise RadiError(
            f"{folder.path}: has a model but no checkpoint to resume; choose another run.dir, "
            f"with train.init={folder.model} to go on from it"
        )
    return 0


def check_init(config: Config) -> None:
    """Refuse a `train.init` that does not open. `check_settings` has seen to a masked one."""
    if config.train.init and config.model.family != "masked":
        open_model(config.train.init)


def first_model(config: Config, inputs: Inputs, examples: Sequence[Example]) -> StoredModel:
    """The model of step 0, and the record of where it comes from."""
    unfiltered = not config.retrieval.filter
    start = open_model(config.train.init) if config.train.init else None
    torch.manual_seed(config.seed)
    if start is None:
        model = family_class(config.model.family).create(config.model, examples)
    else:
        if start.model.family != config.model.family:
            warn(
                f"train.init is a {start.model.family} model and stays one, "
                f"but the recipe's settings were chosen for {config.model.family}"
            )
        model = start.model.for_fine_tuning(config.model, examples)
        unfiltered |= bool(start.origin.get("unfiltered"))
    origin = {
        "data": inputs.name,
        "source": "concepts" if inputs.train and inputs.train[0].concepts else "text",
        "unfiltered": unfiltered,
        "fingerprints": inputs.fingerprints,
        "versions": provenance.versions(),
        "commit": provenance.commit(),
    }
    return StoredModel(model, config, inputs.train_sentences(), inputs.blocked_references, origin)


def _refuse_changes(
    folder: RunFolder, earlier: Config, config: Config, fingerprints: dict[str, str], inputs: Inputs
) -> None:
    changes = [
        f"{name}={value_of(earlier, name)}, not {value_of(config, name)}"
        for name in all_keys()
        if not may_change(name) and value_of(earlier, name) != value_of(config, name)
    ]
    data = "data.train_path" if earlier.data.train_path else "data.path"
    changes = changes or [
        f"other contents of {name} ({value_of(earlier, name)})"
        for name in (data, "retrieval.corpus")
        if fingerprints[kind := _COMPARED_BY_CONTENT[name]] != inputs.fingerprints[kind]
    ]
    if changes:
        raise RadiError(
            f"{folder.path}: was trained with {', and '.join(changes)}; "
            "keep that to resume it, or choose another run.dir"
        )
