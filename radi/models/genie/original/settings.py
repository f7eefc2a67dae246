"""All that defines GENIE's own architecture besides its weights and tokenizer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from radi.config.model import ModelConfig
from radi.errors import RadiError
from radi.models.continuous.bert import bert_sizes
from radi.models.genie.family import Process, process_of


@dataclass(frozen=True)
class Settings(Process):
    vocabulary: int
    positions: int
    width: int
    heads: int
    encoder_feed_forward: int
    encoder_layers: int
    decoder_layers: int
    embedding_width: int
    time_width: int
    norm_eps: float = 1e-12
    prediction: str = "x0"
    objective: str = "pairs"
    timestep_sampler: str = "uniform"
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
    own = {"objective": config.genie.objective, "timestep_sampler": config.genie.timestep_sampler}
    return process_of(config) | own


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


def settings_around_bert(name: str, config: ModelConfig) -> Settings:
    """The settings of `config`, which must agree with the BERT that gives the encoder."""
    bert, genie = bert_sizes(name), config.genie
    needed = {key: getattr(bert, key) for key in ("width", "heads", "encoder_feed_forward")}
    needed["encoder_layers"] = min(bert.layers, genie.encoder_layers)
    changes = [f"model.genie.{key}={n}" for key, n in needed.items() if getattr(genie, key) != n]
    if changes:
        raise RadiError(
            f"model.pretrained={name} has other sizes than model.genie; "
            f"set {' '.join(changes)}, or model.pretrained=null"
        )
    return new_settings(config, bert.vocabulary, bert.positions, bert.norm_eps)
