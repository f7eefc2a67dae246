"""What a noisy latent says about the words, in closed form.

At signal-to-noise ratio s, a position holds z = s * code + sqrt(s) * noise. All codes have one
norm, so the log-likelihood of word v is z . code_v plus a constant: the evidence.

Shapes: B examples, N samples of each, L target positions, S source positions, C concepts, V words.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from radi.models.pointer.encoder import OFFSETS, Source
from radi.models.pointer.layers import shifted


@dataclass
class Beliefs:
    evidence: Tensor  # (B, N, L, V)
    words: Tensor  # (B, N, L, V): the posterior under the prior; zero at padding
    words_elsewhere: Tensor  # (B, N, L, V): at the sentence's other positions, at most 1
    words_adjacent: Tensor  # (B, N, L, V): at the two neighbours
    concepts: Tensor  # (B, N, L, C)
    matches: Tensor  # (B, N, L, S): that a position holds the word at a source position
    continuations: Tensor  # (B, N, L, S, offsets): the same for both positions' neighbours


@torch.no_grad()
def form_beliefs(z: Tensor, visible: Tensor, source: Source) -> Beliefs:
    with torch.autocast(z.device.type, enabled=False):
        evidence = z @ source.codes.T
        words = probabilities(evidence + source.log_prior[:, None, None]) * visible[..., None]
        matches = words.gather(-1, spread(source.ids, words)) * source.visible[:, None, None]
        continuations = [
            shifted(shifted(matches, offset, -1), offset, -2) * linked[:, None, None]
            for offset, linked in zip(OFFSETS, source.linked, strict=True)
        ]
        return Beliefs(
            evidence=evidence,
            words=words,
            words_elsewhere=(words.sum(2, keepdim=True) - words).clamp_(max=1),
            words_adjacent=shifted(words, -1, -2) + shifted(words, 1, -2),
            concepts=per_example(words, source.is_form.mT),
            matches=matches,
            continuations=torch.stack(continuations, dim=-1),
        )


def probabilities(logits: Tensor) -> Tensor:
    """A softmax without its tiny tail, whose products would be denormal and slow on a CPU."""
    return torch.threshold_(logits.softmax(-1), 1e-9, 0.0)


def per_example(values: Tensor, matrices: Tensor) -> Tensor:
    """(B, N, L, X) times each example's own (B, X, Y) matrix."""
    return (values.flatten(1, 2) @ matrices).unflatten(1, values.shape[1:3])


def spread(ids: Tensor, like: Tensor) -> Tensor:
    """(B, S) ids, repeated for each sample and position of `like`."""
    return ids[:, None, None].expand(*like.shape[:3], -1)
