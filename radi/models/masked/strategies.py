"""The token that a step proposes for each mask, and the scores that decide which to reveal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor, cosine_similarity

from radi.config.model import MaskedConfig
from radi.models.masked.backbone import Backbone, Reading

_ENTROPY_FLOOR = 1e-10


class Proposals:
    """A row for each mask that may be revealed. What no strategy asks for is never computed."""

    def __init__(
        self, reading: Reading, examples: Tensor, uniform: Tensor, settings: MaskedConfig
    ) -> None:
        """`examples` says whose mask each is, and `uniform` holds two uniform numbers for each."""
        self.states, self.examples, self.uniform = reading.states, examples, uniform[:, 0]
        self._logits, self._settings = reading.logits, settings
        self.tokens = (
            self._draw(uniform[:, 1]) if settings.temperature else self._logits.argmax(dim=1)
        )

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

    def _draw(self, uniform: Tensor) -> Tensor:
        # One number a mask, where a Gumbel draw would take one for each word of the vocabulary.
        totals = self.distribution.cumsum(dim=1, dtype=torch.float64)
        return torch.searchsorted(totals, uniform[:, None] * totals[:, -1:], right=True)[:, 0]


Strategy = Callable[[Proposals], Tensor]
"""Gives a score for each mask."""


def random(proposals: Proposals) -> Tensor:
    return proposals.uniform


def low_confidence(proposals: Proposals) -> Tensor:
    """Named after what stays masked."""
    return proposals.confidence


def maskgit_plus(proposals: Proposals) -> Tensor:
    return proposals.of_tokens(proposals.distribution)


def entropy(proposals: Proposals) -> Tensor:
    distribution = proposals.distribution
    return (distribution * (distribution + _ENTROPY_FLOOR).log()).sum(dim=1)


class Spread:
    """The nearness of a mask's hidden state to the mean state of its query."""

    def __init__(self, backbone: Backbone, queries: Sequence[Sequence[int]]) -> None:
        token_ids, attention_mask, _ = backbone.pad(queries)
        states = backbone.states(token_ids, attention_mask).float()
        states = states.masked_fill(~attention_mask[..., None], 0)
        self._queries = states.sum(dim=1) / attention_mask.sum(dim=1, keepdim=True)

    def __call__(self, proposals: Proposals) -> Tensor:
        nearness = cosine_similarity(proposals.states, self._queries[proposals.examples])
        return nearness.double().sigmoid()


_BASELINES: dict[str, Strategy] = {
    "random": random,
    "low-confidence": low_confidence,
    "maskgit-plus": maskgit_plus,
    "entropy": entropy,
}


def strategy_for(
    backbone: Backbone, queries: Sequence[Sequence[int]], settings: MaskedConfig
) -> Strategy:
    if settings.strategy == "spread":
        return Spread(backbone, queries)
    return _BASELINES[settings.strategy]
