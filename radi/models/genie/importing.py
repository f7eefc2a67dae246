"""From a checkpoint of GENIE's trainer to a model folder."""

from __future__ import annotations

from dataclasses import asdict, fields
from pathlib import Path

from radi.config.genie import GenieConfig
from radi.config.loading import load_config, with_settings
from radi.models.genie.checkpoint import read_checkpoint
from radi.models.genie.model import GenieModel
from radi.models.storage import StoredModel, save_model


def import_checkpoint(
    checkpoint: Path,
    encoder: str,
    out: Path,
    source_length: int | None = None,
    target_length: int | None = None,
) -> GenieModel:
    """Write the model of `checkpoint` to `out`, with settings that describe it."""
    model = read_checkpoint(checkpoint, encoder, source_length, target_length)
    settings = asdict(model.settings)
    described = {
        "pretrained": None,
        **{name: settings[name] for name in ("source_length", "target_length", "dropout")},
        "genie": {
            key.name: settings[key.name] for key in fields(GenieConfig) if key.name in settings
        },
    }
    config = load_config("radi4gcr", ["retrieval.kind=none"])
    config = with_settings(config, {"model": described}, str(checkpoint))
    save_model(out, StoredModel(model, config, origin={"imported_from": checkpoint.name}))
    return model
