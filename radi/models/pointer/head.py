"""From a slot's state to the logits of its word. Shapes are as in `beliefs`."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from radi.models.pointer.beliefs import Beliefs, per_example, spread
from radi.models.pointer.encoder import IMPOSSIBLE, POINTER_WIDTH, Source
from radi.models.pointer.layout import OFFSETS

_GATE_STARTS = {
    "concept": [0.0],
    "concept_repeat": [-1.0],
    "pointer": [0.0],
    "continuation": [1.0 / abs(offset) for offset in OFFSETS],
    "repeat": [-0.5, -0.2],  # Content words, function words.
    "adjacent": [-0.5],
}


class WordHead(nn.Module):
    """Each word is either written from the vocabulary or copied from a source position."""

    def __init__(self, width: int, vector_width: int) -> None:
        super().__init__()
        self.to_word = nn.Linear(width, vector_width, bias=False)
        self.to_concept = nn.Linear(width, vector_width, bias=False)
        self.to_pointer = nn.Linear(width, POINTER_WIDTH, bias=False)
        starts = [start for group in _GATE_STARTS.values() for start in group]
        self.to_gates = nn.Linear(width, len(starts))
        with torch.no_grad():
            self.to_gates.weight.mul_(0.1)
            self.to_gates.bias.copy_(torch.tensor(starts))

    def forward(self, states: Tensor, beliefs: Beliefs, source: Source) -> Tensor:
        sizes = [len(group) for group in _GATE_STARTS.values()]
        gates = 3 * self.to_gates(states).to(source.codes.dtype)
        gate = dict(zip(_GATE_STARTS, gates.split(sizes, dim=-1), strict=True))

        concepts = (
            per_example(0.1 * self.to_concept(states), source.concept_vectors.mT)
            + gate["concept"] / 3
            + gate["concept_repeat"] * beliefs.concepts_elsewhere.clamp(max=1.5)
        )
        written = (
            (0.1 * self.to_word(states)) @ source.vectors.T
            + source.base_logits[:, None, None]
            + per_example(concepts, source.is_form)
        )
        copied = (
            per_example(self.to_pointer(states), source.pointer_keys.mT) / POINTER_WIDTH**0.5
            + (gate["pointer"] - 4)
            + (beliefs.continuations @ gate["continuation"][..., None]).squeeze(-1)
        ).masked_fill(~source.visible[:, None, None], IMPOSSIBLE)

        logits = _log_sum(written, copied, spread(source.ids, copied))
        logits = logits.addcmul(gate["repeat"] @ source.word_classes, beliefs.words_elsewhere)
        return logits.addcmul(gate["adjacent"], beliefs.words_adjacent)


def _log_sum(written: Tensor, copied: Tensor, ids: Tensor) -> Tensor:
    """log(exp(written) + the sum of exp(copied) over each word's positions), less a constant."""
    top = torch.maximum(written.amax(-1, keepdim=True), copied.amax(-1, keepdim=True)).detach()
    mass = (written - top).exp().scatter_add(-1, ids, (copied - top).exp())
    return (mass + 1e-30).log()
