"""The token that a step proposes for each mask."""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor

from radi.config.masked import MaskedConfig
from radi.masked.backbone import Reading


class Proposals:
    """A row for each mask that may be revealed. What no strategy asks for is never computed."""

    def __init__(
        self, reading: Reading, examples: Tensor, lots: Tensor, settings: MaskedConfig
    ) -> None:
        """`examples` says whose mask each is, and `lots` holds two uniform numbers for each."""
        self.states, self.examples, self.lots = reading.states, examples, lots[:, 0]
        self._logits, self._settings = reading.logits, settings
        self.tokens = self._draw(lots[:, 1]) if settings.temperature else self._logits.argmax(dim=1)

    @cached_property
    def confidence(self) -> Tensor:
        """The probability of the proposed token, without temperature."""
        return self.of_tokens(self._logits.log_softmax(dim=1)).double().exp()

    @cached_property
    def distribution(self) -> Tensor:
        """After temperature, top-p and top-k, in that order."""
        settings = self._settings
        logits = self._logits / settings.temperature if settings.temperature else self._logits
        if settings.top_p is not None and settings.top_p < 1:
            ordered, order = logits.sort(dim=1, descending=True)
            beyond = (ordered.softmax(dim=1).cumsum(dim=1) > settings.top_p).roll(1, dims=1)
            beyond[:, 0] = False
            logits = logits.masked_fill(beyond.scatter(1, order, beyond), -torch.inf)
        if settings.top_k is not None and settings.top_k < logits.shape[1]:
            least = logits.topk(settings.top_k, dim=1).values[:, -1:]
            logits = logits.masked_fill(logits < least, -torch.inf)
        return logits.softmax(dim=1)

    def of_tokens(self, values: Tensor) -> Tensor:
        return values.gather(1, self.tokens[:, None])[:, 0]

    def _draw(self, lots: Tensor) -> Tensor:
        # One number a mask, where a Gumbel draw would take one for each word of the vocabulary.
        totals = self.distribution.cumsum(dim=1, dtype=torch.float64)
        return torch.searchsorted(totals, lots[:, None] * totals[:, -1:], right=True)[:, 0]
