"""All that defines a `genie` from an encoder-decoder besides its weights and tokenizer."""

from __future__ import annotations

from dataclasses import dataclass

from radi.models.genie.pretrained.transformer import Architecture
from radi.models.genie.subwords import SubwordSettings


@dataclass(frozen=True)
class Settings(SubwordSettings):
    architecture: Architecture

    def __post_init__(self) -> None:
        size = self.architecture
        limits = {
            "genie.embedding_width": size.width,
            "genie.frozen_layers": size.encoder_layers,
            **dict.fromkeys(
                () if size.is_t5 else ("source_length", "target_length"), size.positions - 1
            ),
        }
        self.refuse_above(limits)
