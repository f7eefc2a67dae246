"""Beliefs about the words of a block, as inputs of the denoiser and as its output."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from radi.models.pointer.encoder import IMPOSSIBLE, POINTER_WIDTH, Source
from radi.models.pointer.layers import OFFSETS, Layout, shifted

# Adam moves every weight at about one rate, so a gain makes its weights learn faster or slower.
_GATE_GAIN, _WORD_GAIN = 3, 0.1
_GATE_STARTS = {
    "concept": [0.0],
    "concept_repeat": [-1.0],
    "pointer": [0.0],
    "continuation": [1.0 / abs(offset) for offset in OFFSETS],
    "repeat": [-0.5, -0.2],  # Content words, function words.
    "adjacent": [-0.5],
}


@dataclass
class Beliefs:
    words_elsewhere: Tensor  # (B, N, T, V): at the other positions that a slot sees, at most 1
    words_adjacent: Tensor  # (B, N, T, V): at its two neighbours
    concepts_elsewhere: Tensor  # (B, N, T, C)
    continuations: Tensor  # (B, N, T, S, offsets): that both neighbours hold the same word


def form_beliefs(words: Tensor, layout: Layout, source: Source) -> Beliefs:
    """`words` (B, N, W, V) is the probability of each word in each of the layout's columns."""
    matches = source_matches(words, source)
    continuations = [
        shifted(neighbour @ matches, offset, -1) * linked[:, None, None]
        for offset, neighbour, linked in zip(OFFSETS, layout.neighbours, source.linked, strict=True)
    ]
    return Beliefs(
        words_elsewhere=(layout.others @ words).clamp_(max=1),
        words_adjacent=(layout.previous + layout.following) @ words,
        concepts_elsewhere=layout.others @ per_example(words, source.is_form.mT),
        continuations=torch.stack(continuations, dim=-1),
    )


def certain(ids: Tensor, source: Source) -> Tensor:
    """The probabilities of known words."""
    return source.codes.new_zeros(*ids.shape, len(source.codes)).scatter_(-1, ids[..., None], 1.0)


def source_matches(words: Tensor, source: Source) -> Tensor:
    """(B, N, T, S): the probability that a position holds the word at a source position."""
    return words.gather(-1, spread(source.ids, words)) * source.visible[:, None, None]


def probabilities(logits: Tensor) -> Tensor:
    """A softmax without its tiny tail, whose products would be denormal and slow on a CPU."""
    return torch.threshold_(logits.softmax(-1), 1e-9, 0.0)


def per_example(values: Tensor, matrices: Tensor) -> Tensor:
    """(B, N, T, X) times each example's own (B, X, Y) matrix."""
    return (values.flatten(1, 2) @ matrices).unflatten(1, values.shape[1:3])


def spread(ids: Tensor, like: Tensor) -> Tensor:
    """(B, S) ids, repeated for each sample and slot of `like`."""
    return ids[:, None, None].expand(*like.shape[:3], -1)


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
        gates = _GATE_GAIN * self.to_gates(states).to(source.codes.dtype)
        gate = dict(zip(_GATE_STARTS, gates.split(sizes, dim=-1), strict=True))

        concepts = (
            per_example(_WORD_GAIN * self.to_concept(states), source.concept_vectors.mT)
            + gate["concept"] / _GATE_GAIN
            + gate["concept_repeat"] * beliefs.concepts_elsewhere.clamp(max=1.5)
        )
        written = (
            (_WORD_GAIN * self.to_word(states)) @ source.vectors.T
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
