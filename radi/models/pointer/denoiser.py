"""One network in two uses: it denoises blocks, and reads the words that are already written.

Shapes are as in `encoder`.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radi.config.model import PointerConfig
from radi.models.pointer.beliefs import (
    Beliefs,
    WordHead,
    certain,
    form_beliefs,
    per_example,
    probabilities,
    source_matches,
)
from radi.models.pointer.canvases import FREE
from radi.models.pointer.encoder import Source
from radi.models.pointer.layers import (
    OFFSETS,
    DecoderLayer,
    Entry,
    Layout,
    Past,
    reading_layout,
    sinusoids,
)

_POSITION_FEATURES = 32
_SNR_OF_A_FIXED_WORD = 1.0


class Latents(NamedTuple):
    z: Tensor  # (B, N, T, code width): x_t, scaled so that its product with a code is evidence
    log_snr: Tensor  # (B, N, T)
    fixed: Tensor | None  # (B, N, positions): the canvases


class Prefix(NamedTuple):
    """The words so far (B, N, known), and each layer's memory of them."""

    ids: Tensor
    past: list[Past]

    def rows(self, examples: Tensor, samples: Tensor) -> Prefix:
        """For each of `examples` (B'), the samples (B', N') of it."""
        at = (examples[:, None] * self.ids.shape[1] + samples).flatten()
        past = [(keys[at], values[at], states[at]) for keys, values, states in self.past]
        return Prefix(self.ids[examples[:, None], samples], past)


class Denoiser(nn.Module):
    closeness: Tensor

    def __init__(self, size: PointerConfig, vector_width: int, dropout: float) -> None:
        super().__init__()
        width = size.width
        self.from_left = nn.Linear(vector_width, width)
        self.from_place = nn.Linear(_POSITION_FEATURES + 1, width, bias=False)
        self.from_alignment = nn.Linear(width, width, bias=False)
        self.from_unsaid = nn.Linear(vector_width, width, bias=False)
        self.from_belief = nn.Linear(vector_width + 3, width)
        self.from_ahead = nn.Linear(vector_width + _POSITION_FEATURES, width, bias=False)
        self.entry = Entry(size)
        self.layers = nn.ModuleList(DecoderLayer(size, dropout) for _ in range(size.decoder_layers))
        self.norm = nn.LayerNorm(width)
        self.head = WordHead(width, vector_width)
        closeness = torch.tensor([1.0 / abs(offset) for offset in OFFSETS])
        self.register_buffer("closeness", closeness, persistent=False)

    def forward(self, latents: Latents, layout: Layout, prefix: Prefix, source: Source) -> Tensor:
        """Logits (B, N, T, V)."""
        z, log_snr, fixed = latents
        with torch.no_grad(), torch.autocast(z.device.type, enabled=False):
            if fixed is not None:
                given = fixed[..., layout.position]
                known = _SNR_OF_A_FIXED_WORD * source.codes[given]
                z = torch.where((given == FREE)[..., None], z, known)
            evidence = z @ source.codes.T
            words = probabilities(evidence + source.log_prior[:, None, None])
            columns = torch.cat([certain(prefix.ids, source), words], dim=2)
            beliefs = form_beliefs(columns, layout, source)
            concepts = per_example(words, source.is_form.mT)
            alignment = self._alignment(beliefs, source_matches(words, source), source)

        own = words @ source.vectors
        scalars = [3 * words.amax(-1), 3 * concepts.sum(-1), log_snr + 3]
        vectors = torch.cat([F.embedding(prefix.ids, source.vectors), own], dim=2)
        states = self._context(
            vectors, beliefs.concepts_elsewhere + concepts, alignment, layout, source
        ) + self.from_belief(torch.cat([own, torch.stack(scalars, dim=-1)], dim=-1))
        if fixed is not None:
            states = states + self.from_ahead(_next_fixed_word(fixed, layout.position, source))
        return self._logits(states, beliefs, layout, prefix.past, source)[0] + evidence

    def read(self, ids: Tensor, prefix: Prefix, source: Source) -> tuple[Tensor, Prefix]:
        """The log-probability of each of `ids` given the words before it, and the longer prefix."""
        whole = torch.cat([prefix.ids, ids], dim=-1)
        layout = reading_layout(prefix.ids.shape[-1], whole.shape[-1], ids.device)
        with torch.no_grad(), torch.autocast(ids.device.type, enabled=False):
            beliefs = form_beliefs(certain(whole, source), layout, source)
            alignment = self._alignment(beliefs, 0.3 * beliefs.continuations.amax(-1), source)
        vectors = F.embedding(whole, source.vectors)
        states = self._context(vectors, beliefs.concepts_elsewhere, alignment, layout, source)
        logits, past = self._logits(states, beliefs, layout, prefix.past, source)
        return log_probabilities(logits, ids), Prefix(whole, past)

    def _alignment(self, beliefs: Beliefs, matches: Tensor, source: Source) -> Tensor:
        """Weights over the source: where each slot seems to be copying from."""
        weights = (matches + 0.02) * (0.05 + beliefs.continuations @ self.closeness)
        weights = weights * source.visible[:, None, None]
        return weights / (weights.sum(-1, keepdim=True) + 0.05)

    def _context(
        self, vectors: Tensor, said: Tensor, alignment: Tensor, layout: Layout, source: Source
    ) -> Tensor:
        unsaid = (1 - said).clamp(-1, 1) * source.is_form.amax(-1)[:, None, None]
        positions = sinusoids(layout.position + 1, _POSITION_FEATURES).expand(*said.shape[:3], -1)
        still_to_say = unsaid.clamp(min=0).sum(-1, keepdim=True)
        return (
            self.from_left(layout.previous @ vectors)
            + self.from_place(torch.cat([positions, 2 * still_to_say], dim=-1))
            + self.from_alignment(per_example(alignment, source.states))
            + per_example(unsaid, self.from_unsaid(source.concept_vectors))
        )

    def _logits(
        self, states: Tensor, beliefs: Beliefs, layout: Layout, past: list[Past], source: Source
    ) -> tuple[Tensor, list[Past]]:
        rows = self.entry(states, layout.position + 1).flatten(0, 1)
        longer = []
        for at, layer in enumerate(self.layers):
            own = past[at] if past else None
            rows, own = layer(rows, layout, own, source.keys_values[at], source.visible)
            longer.append(own)
        return self.head(self.norm(rows).view(states.shape), beliefs, source), longer


def log_probabilities(logits: Tensor, ids: Tensor) -> Tensor:
    return -F.cross_entropy(logits.flatten(0, 2), ids.flatten(), reduction="none").view(ids.shape)


def _next_fixed_word(fixed: Tensor, position: Tensor, source: Source) -> Tensor:
    """The vector of the canvas's next fixed word, and how far off it is; zero if there is none."""
    count = fixed.shape[-1]
    positions = torch.arange(count, device=fixed.device).masked_fill(fixed == FREE, count)
    nearest = positions.flip(-1).cummin(-1).values.flip(-1)[..., position]
    ids = fixed.gather(-1, nearest.clamp(max=count - 1)).clamp(min=0)
    features = [
        F.embedding(ids, source.vectors),
        3 * sinusoids(nearest - position, _POSITION_FEATURES),
    ]
    return torch.cat(features, dim=-1) * (nearest < count)[..., None]
