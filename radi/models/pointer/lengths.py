"""The sentence's length, which is chosen before its words."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from radi.models.pointer.encoder import Source

# A length that is too long gets filled with repeats. Chosen on CommonGen's holdout.
_QUANTILE = 0.25
_LEAST_RELATIVE_PROBABILITY = 0.02


class LengthPredictor(nn.Module):
    def __init__(self, width: int, longest: int) -> None:
        super().__init__()
        self.network = nn.Sequential(
            nn.Linear(2 * width + 2, width), nn.GELU(), nn.Linear(width, longest)
        )

    def forward(self, source: Source, segment: Tensor) -> Tensor:
        """Logits (examples, longest) of the lengths from 1 up."""
        in_query = source.visible & (segment <= 0)
        parts = []
        for chosen in (in_query, source.visible & ~in_query):
            count = chosen.sum(1, keepdim=True).clamp(min=1).to(source.states.dtype)
            parts += [(source.states * chosen[..., None]).sum(1) / count, count.log()]
        return self.network(torch.cat(parts, dim=-1))


def candidate_lengths(logits: Tensor, candidates: int) -> Tensor:
    """(examples, candidates): the lower quartile, then the plausible ones ever further from it.

    They repeat where fewer are plausible than are asked for.
    """
    probabilities = logits.softmax(-1)
    first = (probabilities.cumsum(-1) < _QUANTILE).sum(-1, keepdim=True)
    offsets = torch.arange(logits.shape[-1], device=logits.device) - first
    floor = _LEAST_RELATIVE_PROBABILITY * probabilities.amax(-1, keepdim=True)
    plausible = (probabilities >= floor) | (offsets == 0)
    shorter_first = (2 * offsets.abs() - (offsets < 0).long()).float()
    order = shorter_first.masked_fill(~plausible, torch.inf).argsort(dim=-1, stable=True)
    turns = torch.arange(candidates, device=logits.device) % plausible.sum(-1, keepdim=True)
    return order.gather(-1, turns) + 1
