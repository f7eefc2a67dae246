"""What the networks with `model.genie.pretrained` share: fixed embeddings, and token counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tokenizers import Tokenizer
from torch import Tensor

from radi.config.model import ModelConfig
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.genie.family import Genie, process_of
from radi.models.genie.subwords import SubwordCollator, SubwordSettings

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
        genie = config.genie
        if (genie.prediction, genie.objective) != ("x0", "pairs"):
            raise RadiError(
                "a genie with model.genie.pretrained predicts x0 and learns from pairs; "
                "set model.genie.prediction=x0 and model.genie.objective=pairs"
            )
        own = {"frozen_layers": genie.frozen_layers, "common_tokens": genie.common_tokens}
        return process_of(config) | own | {"verbatim": config.verbatim}

    def collator(self) -> SubwordCollator:
        raise NotImplementedError

    def for_fine_tuning(self: G, config: ModelConfig, examples: Sequence[Example]) -> G:
        model = type(self)(replace(self.settings, **self.choices(config)), self.tokenizer)
        model.load_state_dict(self.state_dict())
        return model.counting(examples)

    def counting(self: G, examples: Sequence[Example]) -> G:
        self.counts.copy_(self.collator().token_counts(examples, self.counts))
        return self
