"""The .ckpt file: a model, and the state from which its training continues."""

from __future__ import annotations

import json
import pickle
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from radi.config.migration import migrated_weights
from radi.errors import RadiError
from radi.runs.atomic import atomic_file

FORMAT_VERSION = 1
_PICKLE_MARKS = [bytes([0x80, protocol]) for protocol in range(2, 6)]


class TornCheckpointError(RadiError):
    """The file was cut short or damaged, so that an older checkpoint is the remedy."""


@dataclass
class Checkpoint:
    """Whole tensors under their parameter names, whatever devices and strategy made them."""

    step: int
    files: dict[str, bytes]
    raw: dict[str, Tensor]
    ema: dict[str, Tensor]
    optimizer: dict[str, dict[str, Tensor]]
    training_state: dict[str, Tensor]
    loss_scaler: dict[str, Any]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    files = {
        name: torch.frombuffer(bytearray(content), dtype=torch.uint8)
        for name, content in checkpoint.files.items()
    }
    with atomic_file(path) as file:
        try:
            torch.save({"format_version": FORMAT_VERSION, **vars(checkpoint), "files": files}, file)
        except RuntimeError as error:
            # torch's writer hides a failed write behind its own failure to close the archive.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def read_checkpoint(path: Path, verify: bool = False) -> Checkpoint:
    """Map a checkpoint into memory. `verify` first reads it through, against its checksums."""
    content = _load(path, verify)
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise _not_radis(path)
    version = content["format_version"]
    if version != FORMAT_VERSION:
        raise RadiError(f"{path}: has format {version}, newer than this radi; upgrade radi")
    try:
        files = {name: data.numpy().tobytes() for name, data in content["files"].items()}
        values: dict[str, Any] = {field.name: content[field.name] for field in fields(Checkpoint)}
        family = json.loads(files["config.json"])["family"]
        for part in ("raw", "ema", "optimizer"):
            values[part] = migrated_weights(family, values[part])
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise _not_radis(path) from error
    values["files"] = files
    return Checkpoint(**values)


def _load(path: Path, verify: bool) -> Any:
    _check_archive(path, verify)
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # Damage surfaces as nearly any kind of error.
        _check_archive(path, verify=True)
        if isinstance(error, pickle.UnpicklingError):
            raise RadiError(
                f"{path}: holds more than tensors, and loading it could run code; "
                "name a checkpoint that radi wrote"
            ) from error
        raise _torn(path) from error


def _check_archive(path: Path, verify: bool) -> None:
    with path.open("rb") as file:
        if file.read(2) in _PICKLE_MARKS:
            raise RadiError(
                f"{path}: is a pickle, and loading it could run code; name a checkpoint that "
                "radi wrote, or for one of GENIE's, run 'radi import-genie'"
            )
        try:
            with zipfile.ZipFile(file) as archive:
                # torch would map a compressed tensor's bytes as if they were its numbers.
                compressed = any(member.compress_type for member in archive.infolist())
                damaged = compressed or (verify and archive.testzip() is not None)
        except Exception as error:
            raise _torn(path) from error
    if damaged:
        raise _torn(path)


def _torn(path: Path) -> TornCheckpointError:
    return TornCheckpointError(f"{path}: is truncated or damaged; use an earlier checkpoint")


def _not_radis(path: Path) -> RadiError:
    return RadiError(
        f"{path}: is not a radi checkpoint; for one of GENIE's, run 'radi import-genie'"
    )
