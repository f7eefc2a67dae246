"""All that defines a `genie` model besides its weights and tokenizer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from radi.config.model import ModelConfig
from radi.errors import RadiError


@dataclass(frozen=True)
class Settings:
    """Stored with every model, so a new field needs a default that keeps the old behaviour."""

    vocabulary: int
    positions: int
    width: int
    heads: int
    encoder_feed_forward: int
    encoder_layers: int
    decoder_layers: int
    embedding_width: int
    time_width: int
    source_length: int
    target_length: int
    norm_eps: float = 1e-12
    prediction: str = "x0"
    objective: str = "pairs"
    timestep_sampler: str = "uniform"
    diffusion_steps: int = 2000
    clamp: bool = True
    dropout: float = 0.0
    noise_draws: int = 1
    passages_apart: bool = False
    imported: bool = False
    """Compute what GENIE does: attend to source padding, and read on after [SEP]."""

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise RadiError(
                f"model.genie.width={self.width} cannot be shared among "
                f"model.genie.heads={self.heads}; make the width a multiple of the heads"
            )
        for name in ("source_length", "target_length"):
            if getattr(self, name) > self.positions:
                raise RadiError(
                    f"model.{name}={getattr(self, name)} is more than the {self.positions} "
                    f"positions that the weights have; set it to {self.positions} or less"
                )


def training_choices(config: ModelConfig) -> dict[str, Any]:
    """The settings that are not architecture, and so may change for fine-tuning."""
    return {
        "source_length": config.source_length,
        "target_length": config.target_length,
        "dropout": config.dropout,
        "passages_apart": config.passages_apart,
        "noise_draws": config.genie.noise_draws,
        "objective": config.genie.objective,
        "timestep_sampler": config.genie.timestep_sampler,
        "diffusion_steps": config.genie.diffusion_steps,
        "clamp": config.genie.clamp,
    }


def new_settings(
    config: ModelConfig, vocabulary: int, positions: int, norm_eps: float = 1e-12
) -> Settings:
    genie = config.genie
    return Settings(
        vocabulary=vocabulary,
        positions=positions,
        norm_eps=norm_eps,
        width=genie.width,
        heads=genie.heads,
        encoder_feed_forward=genie.encoder_feed_forward,
        encoder_layers=genie.encoder_layers,
        decoder_layers=genie.decoder_layers,
        embedding_width=genie.embedding_width,
        time_width=genie.embedding_width,
        prediction=genie.prediction,
        **training_choices(config),
    )
