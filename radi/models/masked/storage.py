"""A fine-tuned backbone on disk: a model folder, a checkpoint, or the run that holds them."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from radi.config.keys import flatten
from radi.config.schema import Config
from radi.config.yaml_file import read_yaml
from radi.data.hub import model_file, model_folder
from radi.errors import RadiError, first_line
from radi.models.of_run import model_of_run
from radi.models.storage import CARD, CONFIG, FORMAT_VERSION, WEIGHTS, read_settings
from radi.runs.atomic import atomic_folder
from radi.runs.checkpoint import Checkpoint, read_checkpoint
from radi.runs.folder import RunFolder

FAMILY = "masked"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


@dataclass
class FineTune:
    config: Config
    model: dict[str, Any]
    """`backbone` is the original config.json. `lora` has the base, rank and alpha, or is None."""
    origin: dict[str, Any]
    tokenizer_files: dict[str, bytes]
    read_weights: Callable[[], dict[str, Tensor]] = dict
    """All weights under their stock names, or only the adapters."""

    def small_files(self) -> dict[str, bytes]:
        description = {
            "format_version": FORMAT_VERSION,
            "family": FAMILY,
            "origin": self.origin,
            "config": dataclasses.asdict(self.config),
            "model": self.model,
        }
        return {CONFIG: json.dumps(description, indent=2).encode(), **self.tokenizer_files}


def model_settings(name: str) -> dict[str, Any]:
    """The config.json of a folder or a hub model."""
    path = model_file(name, CONFIG)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise RadiError(f"{path}: is damaged ({first_line(error)}); get it again") from error


def run_family(run: RunFolder) -> str | None:
    return flatten(read_yaml(run.config)).get("model.family") if run.config.exists() else None


def find_fine_tune(name: str | Path, weights: str = "ema") -> FineTune | None:
    """None for anything but a masked fine-tune. The weights are not read yet."""
    path = Path(name).expanduser()
    if path.is_file():
        return from_checkpoint(read_checkpoint(path), path, weights)
    if (run := RunFolder(path)).exists():
        return model_of_run(run, weights, find_fine_tune)[0] if run_family(run) == FAMILY else None
    if model_settings(str(name)).get("family") != FAMILY:
        return None
    folder = model_folder(str(name), [CONFIG, WEIGHTS, *TOKENIZER_FILES])
    present = [file for file in (CONFIG, *TOKENIZER_FILES) if (folder / file).is_file()]
    files = {file: (folder / file).read_bytes() for file in present}
    return _assemble(files, partial(_read_weights, folder / WEIGHTS), folder)


def from_checkpoint(checkpoint: Checkpoint, place: Path, weights: str) -> FineTune | None:
    tensors = stock_names(checkpoint.raw | (checkpoint.ema if weights == "ema" else {}))
    if found := _assemble(checkpoint.files, lambda: tensors, place):
        found.origin |= {"step": checkpoint.step, "weights": weights}
    return found


def stock_names(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """In training, the network is one part of a larger module."""
    return {name.removeprefix("network."): value for name, value in weights.items()}


def save_fine_tune(folder: Path, fine_tune: FineTune, card: str | None = None) -> None:
    """Write a model folder. It replaces an earlier fine-tune, and nothing else."""
    if folder.exists() and not _replaceable(folder):
        raise RadiError(f"{folder}: holds other files; name a new or empty folder")
    files = fine_tune.small_files() | ({} if card is None else {CARD: card.encode()})
    weights = {name: value.contiguous() for name, value in fine_tune.read_weights().items()}
    with atomic_folder(folder) as draft:
        for name, content in files.items():
            (draft / name).write_bytes(content)
        try:
            safetensors.torch.save_file(weights, draft / WEIGHTS)
        except safetensors.SafetensorError as error:
            raise OSError(first_line(error)) from error


def _replaceable(folder: Path) -> bool:
    present = {path.name for path in folder.iterdir()} if folder.is_dir() else {""}
    ours = CONFIG in present and present <= {CONFIG, WEIGHTS, CARD, *TOKENIZER_FILES}
    return not present or (ours and model_settings(str(folder)).get("family") == FAMILY)


def _assemble(
    files: Mapping[str, bytes], read_weights: Callable[[], dict[str, Tensor]], place: Path
) -> FineTune | None:
    description, config = read_settings(files, place)
    if description.get("family") != FAMILY:
        return None
    if not {"model", "origin"} <= description.keys():
        raise RadiError(f"{place}: is not a whole radi model; copy or export it again")
    tokenizer = {name: files[name] for name in TOKENIZER_FILES if name in files}
    return FineTune(config, description["model"], description["origin"], tokenizer, read_weights)


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise RadiError(
            f"{path}: is missing, truncated or damaged ({first_line(error)}); copy it again"
        ) from error
