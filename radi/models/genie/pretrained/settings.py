"""All that defines a `genie` from an encoder-decoder besides its weights and tokenizer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from radi.config.model import ModelConfig
from radi.errors import RadiError
from radi.models.genie.pretrained.transformer import Architecture


@dataclass(frozen=True)
class Settings:
    """Stored with every model, so a new field needs a default that keeps the old behaviour."""

    pretrained: str
    revision: str | None
    architecture: Architecture
    embedding_width: int
    source_length: int
    target_length: int
    dropout: float
    passages_apart: bool
    noise_draws: int
    diffusion_steps: int
    clamp: bool
    frozen_layers: int
    common_tokens: int
    verbatim: bool = False

    def __post_init__(self) -> None:
        size = self.architecture
        limits = {
            "genie.embedding_width": size.width,
            "genie.frozen_layers": size.encoder_layers,
            **dict.fromkeys(
                () if size.is_t5 else ("source_length", "target_length"), size.positions - 1
            ),
        }
        for key, most in limits.items():
            if (value := getattr(self, key.removeprefix("genie."))) > most:
                raise RadiError(
                    f"model.{key}={value} is more than {self.pretrained} has room for; "
                    f"set it to {most} or less"
                )


def training_choices(config: ModelConfig) -> dict[str, Any]:
    """The settings that are not architecture, and so may change for fine-tuning."""
    genie = config.genie
    if (genie.prediction, genie.objective) != ("x0", "pairs"):
        raise RadiError(
            "a genie that starts from an encoder-decoder predicts x0 and learns from pairs; "
            "set model.genie.prediction=x0 and model.genie.objective=pairs"
        )
    return {
        "source_length": config.source_length,
        "target_length": config.target_length,
        "dropout": config.dropout,
        "passages_apart": config.passages_apart,
        "noise_draws": genie.noise_draws,
        "diffusion_steps": genie.diffusion_steps,
        "clamp": genie.clamp,
        "frozen_layers": genie.frozen_layers,
        "common_tokens": genie.common_tokens,
        "verbatim": config.verbatim,
    }
