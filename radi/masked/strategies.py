"""Which masks a step reveals: those with the highest scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor, cosine_similarity

from radi.config.masked import MaskedConfig
from radi.masked.backbone import Backbone
from radi.masked.proposals import Proposals

_ENTROPY_FLOOR = 1e-10


class Strategy(Protocol):
    def __call__(self, proposals: Proposals, /) -> Tensor:
        """A score for each mask."""


def random(proposals: Proposals) -> Tensor:
    return proposals.lots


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

    def __init__(self, backbone: Backbone, queries: Sequence[Sequence[int]], blend: float) -> None:
        token_ids, real, _ = backbone.pad(queries)
        states = backbone.states(token_ids, real).float().masked_fill(~real[..., None], 0)
        self._queries, self._blend = states.sum(dim=1) / real.sum(dim=1, keepdim=True), blend

    def __call__(self, proposals: Proposals) -> Tensor:
        nearness = cosine_similarity(proposals.states, self._queries[proposals.examples])
        relevance = nearness.double().sigmoid()
        return relevance.lerp(proposals.confidence, self._blend) if self._blend else relevance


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
        return Spread(backbone, queries, settings.blend)
    return _BASELINES[settings.strategy]
