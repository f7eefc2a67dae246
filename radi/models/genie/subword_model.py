"""What the networks with `model.genie.pretrained` share: fixed embeddings, and token counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tokenizers import Tokenizer
from torch import Tensor

from radi.config.model import ModelConfig
from radi.data.records import Example
from radi.models.genie.family import Genie
from radi.models.genie.subwords import SubwordCollator, SubwordSettings, training_choices

G = TypeVar("G", bound="SubwordGenie")


class SubwordGenie(Genie):
    steady_shapes = False
    embeddings: Tensor
    counts: Tensor

    def __init__(self, settings: SubwordSettings, tokenizer: Tokenizer) -> None:
        super().__init__(settings, tokenizer, "cross-entropy")

    @classmethod
    def choices(cls, config: ModelConfig) -> dict[str, Any]:
        """The settings that may change for fine-tuning."""
        return training_choices(config)

    def collator(self) -> SubwordCollator:
        raise NotImplementedError

    def for_fine_tuning(self: G, config: ModelConfig, examples: Sequence[Example]) -> G:
        model = type(self)(replace(self.settings, **self.choices(config)), self.tokenizer)
        model.load_state_dict(self.state_dict())
        return model.counting(examples)

    def counting(self: G, examples: Sequence[Example]) -> G:
        self.counts.copy_(self.collator().token_counts(examples, self.counts))
        return self
