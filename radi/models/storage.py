"""What the store asks of a family: to load and save its models, and to say what they are."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from radi.config.schema import Config
from radi.errors import RadiError
from radi.registry import MODELS
from radi.runs.devices import local_device
from radi.runs.fingerprint import weights_fingerprint
from radi.store import StoredModel, write_folder

if TYPE_CHECKING:
    from radi.models.base import Device, Model


class Storage:
    def __init__(self, *file_names: str) -> None:
        """The family's files beside config.json and the weights."""
        self.file_names = file_names

    def load(self, stored: StoredModel, config: Config, device: Device) -> Model:
        with torch.random.fork_rng(devices=[]):
            model = MODELS[stored.family].from_stored(stored)
        return model.to(device or local_device())

    def save(self, stored: StoredModel, folder: Path, card: str | None, compact: bool) -> None:
        if compact:
            raise RadiError(f"--compact is not for {stored.family} models; leave it out")
        write_folder(folder, stored, {k: v.clone() for k, v in stored.read_weights().items()}, card)

    def card_facts(self, stored: StoredModel) -> dict[str, Any]:
        """For an export, after refusing settings that the model could not decode with."""
        model = stored.load()
        facts = {"Parameters": f"{sum(weight.numel() for weight in model.parameters()):,}"}
        model.generator(stored.config)
        return facts

    def check_use(self, stored: StoredModel, config: Config) -> None:
        """Refuse a task that it is not made for."""
        if config.data.task == "qa" and stored.config.data.task != "qa":
            raise RadiError(
                f"{stored.name} was not trained to answer questions; use a masked model or "
                "llm:NAME, or give this one its own kind of input with 'radi generate'"
            )

    def identity(self, model: Model, stored: StoredModel, config: Config) -> dict[str, Any]:
        """`name`, and whatever else tells its results from those of other weights."""
        origin = stored.origin
        known: dict[str, Any] = {key: origin[key] for key in ("step", "weights") if key in origin}
        if config.sample.precision == "int8" and next(model.parameters()).device.type == "cpu":
            known["approximate"] = True
        return {"name": model.name, **known, "fingerprint": weights_fingerprint(model.parameters())}
