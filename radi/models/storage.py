"""The model folder: weights in safetensors, beside all that is needed to use them."""

from __future__ import annotations

import dataclasses
import gzip
import io
import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from tokenizers import Tokenizer
from torch import Tensor

from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.errors import RadiError, first_line
from radi.models.base import DiffusionModel
from radi.models.continuous.compact import changes, packed, unpacked, with_changes
from radi.models.families import family_class
from radi.reading import MAX_EXPANSION, unpacks_too_far
from radi.runs.atomic import atomic_folder
from radi.runs.checkpoint import Checkpoint

FORMAT_VERSION = 1
_CHANGES_VERSION = 2
"""Of a folder whose weights are changes to those of a hub model."""
CONFIG, TOKENIZER, SENTENCES = SMALL_FILES = ("config.json", "tokenizer.json", "sentences.json.gz")
WEIGHTS = "model.safetensors"
CARD = "README.md"


@dataclass
class StoredModel:
    model: DiffusionModel
    config: Config
    train_sentences: list[str] = field(default_factory=list)
    """Part of the corpus, so that the model retrieves as it did in training."""
    blocked_references: list[str] = field(default_factory=list)
    """Holdout and dev references, kept only to leave their copies out of the hits."""
    origin: dict[str, Any] = field(default_factory=dict)
    """Step, kind of weights, versions and fingerprints."""


def save_model(
    folder: Path, stored: StoredModel, card: str | None = None, compact: bool = False
) -> None:
    """Write a model folder. It replaces an earlier model, and nothing else."""
    ours = {*SMALL_FILES, WEIGHTS, CARD}
    if folder.exists():
        present = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
        if present and not (SENTENCES in present and present <= ours):
            raise RadiError(f"{folder}: holds other files; name a new or empty folder")
    weights = {name: value.cpu().contiguous() for name, value in stored.model.state_dict().items()}
    start = stored.model.hub_weights() if compact else {}
    weights = packed(changes(weights, start)) if compact else weights
    files = small_files(stored, _CHANGES_VERSION if start else FORMAT_VERSION)
    files[WEIGHTS] = safetensors.torch.save(weights)
    if card is not None:
        files[CARD] = card.encode()
    with atomic_folder(folder) as partial:
        for name, content in files.items():
            (partial / name).write_bytes(content)


def read_model_folder(folder: Path) -> StoredModel:
    for name in (*SMALL_FILES, WEIGHTS):
        if not (folder / name).is_file():
            raise RadiError(
                f"{folder}: has no {name}; name a run folder, a .ckpt file, or a folder "
                "written by 'radi export' or 'radi import-genie'"
            )
    try:
        weights = unpacked(safetensors.torch.load_file(folder / WEIGHTS))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise RadiError(
            f"{folder / WEIGHTS}: is truncated or damaged ({first_line(error)}); copy it again"
        ) from error
    return assemble({name: (folder / name).read_bytes() for name in SMALL_FILES}, weights, folder)


def small_files(stored: StoredModel, version: int = FORMAT_VERSION) -> dict[str, bytes]:
    """All of a model but its weights. Checkpoints embed the same files."""
    description = {
        "format_version": version,
        "family": stored.model.family,
        "origin": stored.origin,
        "config": dataclasses.asdict(stored.config),
        "model": stored.model.describe(),
    }
    sentences = {"train": stored.train_sentences, "guarded": stored.blocked_references}
    return {
        CONFIG: json.dumps(description, indent=2).encode(),
        TOKENIZER: stored.model.tokenizer.to_str().encode(),
        SENTENCES: gzip.compress(json.dumps(sentences).encode(), compresslevel=4, mtime=0),
    }


def read_settings(files: Mapping[str, bytes], place: Path) -> tuple[dict[str, Any], Config]:
    """The contents of config.json, and the run's settings among them."""
    description = _parsed(files, CONFIG, json.loads, place)
    try:
        version, settings = description["format_version"], description["config"]
    except (KeyError, TypeError) as error:
        raise _damaged(place, error) from error
    if version not in (FORMAT_VERSION, _CHANGES_VERSION):
        raise RadiError(f"{place}: has model format {version}, newer than this radi; upgrade radi")
    # radi stores settings resolved. A reference could copy a secret out of the environment.
    if not isinstance(settings, dict) or "${" in str(settings):
        raise RadiError(f"{place}: its settings in {CONFIG} are not plain values; export it again")
    return description, with_settings(Config(), settings, str(place))


def assemble(files: Mapping[str, bytes], weights: Mapping[str, Tensor], place: Path) -> StoredModel:
    """A model in evaluation mode from its files. Every weight must fit."""
    description, config = read_settings(files, place)
    tokenizer = _parsed(files, TOKENIZER, Tokenizer.from_buffer, place)
    sentences = _parsed(files, SENTENCES, _unzipped_json, place)
    try:
        with torch.random.fork_rng(devices=[]):
            family = family_class(description["family"])
            model = family.from_description(description["model"], tokenizer)
            if description["format_version"] == _CHANGES_VERSION:
                weights = with_changes(model.hub_weights(), weights)
        model.load_state_dict(weights)
        return StoredModel(
            model.eval(), config, sentences["train"], sentences["guarded"], description["origin"]
        )
    except (ValueError, KeyError, TypeError, OSError, RuntimeError) as error:
        raise _damaged(place, error) from error


def _parsed(
    files: Mapping[str, bytes], name: str, parse: Callable[[bytes], Any], place: Path
) -> Any:
    try:
        return parse(files[name])
    except (ValueError, KeyError, EOFError, OSError, zlib.error, RecursionError) as error:
        raise RadiError(
            f"{place}: its {name} is truncated or damaged ({first_line(error)}); "
            "copy or export the model again"
        ) from error


def _unzipped_json(packed: bytes) -> Any:
    with gzip.open(io.BytesIO(packed)) as file:
        content = bytearray()
        while block := file.read(1 << 20):
            content += block
            if unpacks_too_far(len(packed), len(content)):
                raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size")
    return json.loads(content)


def _damaged(place: Path, error: Exception) -> RadiError:
    return RadiError(
        f"{place}: is not a whole radi model ({first_line(error)}); copy or export it again"
    )


def checkpoint_model(checkpoint: Checkpoint, weights: str, place: Path) -> StoredModel:
    """The model with its `ema` or `raw` weights."""
    tensors = checkpoint.raw | (checkpoint.ema if weights == "ema" else {})
    stored = assemble(checkpoint.files, tensors, place)
    stored.origin |= {"step": checkpoint.step, "weights": weights}
    return stored
