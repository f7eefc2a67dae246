"""What the rest of a sentence holds, and the terms that this adds to a position's logits.

N counts a batch's target tokens, and V its vocabulary.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from radi.models.genie.masked_lm.attention import Layout
from radi.models.genie.subwords import END, rarity


class Rest(NamedTuple):
    """For each position, the other positions of its sentence."""

    tokens: Tensor  # (N, V): how far they hold each token, up to 1
    said: Tensor  # (N, concepts): how far they hold each concept
    unsaid: Tensor


class Coverage:
    def __init__(self, layout: Layout, forms: Tensor, frequency: Tensor) -> None:
        """`forms` (examples, concepts, forms) are padded with END, and `frequency` is (V,)."""
        self._first = torch.arange(len(layout.places), device=forms.device) - layout.places
        own = forms[layout.examples]
        self._forms, self._is_form = own.flatten(1), (own != END).float()
        self._rarity = rarity(frequency)

    def of_others(self, values: Tensor) -> Tensor:
        """(N, ...): the sum over the rest of each position's sentence."""
        totals = torch.zeros_like(values).index_add_(0, self._first, values)
        return (totals.index_select(0, self._first) - values).clamp(min=0)

    def rest(self, beliefs: Tensor) -> Rest:
        others = self.of_others(beliefs)
        held = others.gather(1, self._forms).view_as(self._is_form) * self._is_form
        said = held.sum(-1).clamp(max=1)
        return Rest(others.clamp(max=1), said, self._is_form[..., 0] - said)

    def added(
        self,
        logits: Tensor,
        rest: Rest,
        unsaid: Tensor | float,
        said: Tensor | float,
        repeated: Tensor | float,
    ) -> Tensor:
        """`logits` (N, V) with a weight on unsaid concepts, on said ones, and on repeated words."""
        concepts = (unsaid * rest.unsaid + said * rest.said)[..., None] * self._is_form
        logits = logits.addcmul(rest.tokens, repeated * self._rarity)
        return logits.scatter_add_(1, self._forms, concepts.flatten(1))
