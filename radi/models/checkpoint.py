"""The .ckpt file: a model, and the state from which its training continues."""

from __future__ import annotations

import pickle
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from radi.errors import RadiError
from radi.models.storage import StoredModel, assemble
from radi.runs.atomic import atomic_file

FORMAT_VERSION = 1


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

    def stored_model(self, weights: str, place: Path) -> StoredModel:
        """The model with its `ema` or `raw` weights."""
        stored = assemble(self.files, self.raw | (self.ema if weights == "ema" else {}), place)
        stored.origin |= {"step": self.step, "weights": weights}
        return stored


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
    try:
        if verify:
            with zipfile.ZipFile(path) as archive:
                if (member := archive.testzip()) is not None:
                    raise zipfile.BadZipFile(member)
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise RadiError(
            f"{path}: holds more than tensors, and loading it could run code; "
            "name a checkpoint that radi wrote"
        ) from error
    except (FileNotFoundError, PermissionError):
        raise
    except (zipfile.BadZipFile, RuntimeError, EOFError, OSError, ValueError) as error:
        raise TornCheckpointError(
            f"{path}: is truncated or damaged; use an earlier checkpoint"
        ) from error
    if not isinstance(content, dict) or "format_version" not in content:
        raise RadiError(
            f"{path}: is not a radi checkpoint; for one of GENIE's, run 'radi import-genie'"
        )
    if (version := content["format_version"]) != FORMAT_VERSION:
        raise RadiError(f"{path}: has format {version}, newer than this radi; upgrade radi")
    content["files"] = {name: data.numpy().tobytes() for name, data in content["files"].items()}
    return Checkpoint(**{field.name: content[field.name] for field in fields(Checkpoint)})
