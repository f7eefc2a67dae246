"""What the known words and a noisy latent say about each place, in closed form.

At signal-to-noise ratio s, a place holds z = s * code + sqrt(s) * noise. All codes have one
norm, so the log-likelihood of word v is z . code_v plus a constant: the evidence.

Shapes: B examples, N samples of each, T slots, S source positions, C concepts, V words.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from radi.models.pointer.encoder import Source
from radi.models.pointer.layers import shifted
from radi.models.pointer.layout import OFFSETS, Layout


@dataclass
class Beliefs:
    words_elsewhere: Tensor  # (B, N, T, V): at the other places that a slot sees, at most 1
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
    """(B, N, T, S): the probability that a place holds the word at a source position."""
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
