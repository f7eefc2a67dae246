"""From beliefs about each position to better ones. Shapes are as in `beliefs`."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from radi.config.model import PointerConfig
from radi.models.pointer.beliefs import Beliefs, per_example, spread
from radi.models.pointer.encoder import IMPOSSIBLE, OFFSETS, POINTER_WIDTH, Source
from radi.models.pointer.layers import Layer, sinusoids

_PLACE_FEATURES = 32
_GATE_STARTS = {
    "concept": [0.0],
    "concept_repeat": [-1.0],
    "pointer": [0.0],
    "continuation": [1.0 / abs(offset) for offset in OFFSETS],
    "repeat": [-0.5, -0.2],  # Content words, function words.
    "adjacent": [-0.5],
}


class Denoiser(nn.Module):
    def __init__(self, size: PointerConfig, vector_width: int, dropout: float) -> None:
        super().__init__()
        width = size.width
        self.from_belief = nn.Linear(vector_width, width)
        self.from_features = nn.Linear(2 * _PLACE_FEATURES + 5, width, bias=False)
        self.from_alignment = nn.Linear(width, width, bias=False)
        self.from_unsaid = nn.Linear(vector_width, width, bias=False)
        self.from_previous = nn.Linear(vector_width, width, bias=False)
        nn.init.zeros_(self.from_previous.weight)
        self.layers = nn.ModuleList(
            Layer(width, size.heads, size.feed_forward, dropout, reads_source=True)
            for _ in range(size.decoder_layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = WordHead(width, vector_width)

    def forward(
        self, beliefs: Beliefs, log_snr: Tensor, visible: Tensor, previous: Tensor, source: Source
    ) -> Tensor:
        """Logits (B, N, L, V). `previous` is the mean word vector of an earlier estimate."""
        unsaid = (1 - beliefs.concepts.sum(2, keepdim=True)).clamp(-1, 1)
        states = (
            self.from_belief(beliefs.words @ source.vectors)
            + self.from_features(_features(beliefs, log_snr, visible))
            + self.from_alignment(per_example(_alignment(beliefs, source), source.states))
            + self.from_unsaid(per_example(unsaid, source.concept_vectors))
            + self.from_previous(previous)
        )
        rows, shown = states.flatten(0, 1), visible.flatten(0, 1)
        for layer, keys_values in zip(self.layers, source.keys_values, strict=True):
            rows = layer(rows, shown, shown, (keys_values, source.visible))
        return self.head(self.norm(rows).view(states.shape), beliefs, source)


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
        gates = 3 * self.to_gates(states).to(beliefs.words.dtype)
        gate = dict(zip(_GATE_STARTS, gates.split(sizes, dim=-1), strict=True))

        said_elsewhere = (beliefs.concepts.sum(2, keepdim=True) - beliefs.concepts).clamp(max=1.5)
        concepts = (
            per_example(0.1 * self.to_concept(states), source.concept_vectors.mT)
            + gate["concept"] / 3
            + gate["concept_repeat"] * said_elsewhere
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

        logits = _log_sum(written, copied, spread(source.ids, copied)) + beliefs.evidence
        logits = logits.addcmul(gate["repeat"] @ source.word_classes, beliefs.words_elsewhere)
        return logits.addcmul(gate["adjacent"], beliefs.words_adjacent)


def _log_sum(written: Tensor, copied: Tensor, ids: Tensor) -> Tensor:
    """log(exp(written) + the sum of exp(copied) over each word's positions), less a constant."""
    top = torch.maximum(written.amax(-1, keepdim=True), copied.amax(-1, keepdim=True)).detach()
    mass = (written - top).exp().scatter_add(-1, ids, (copied - top).exp())
    return (mass + 1e-30).log()


def _alignment(beliefs: Beliefs, source: Source) -> Tensor:
    """Weights over the source: where each position seems to be copying from."""
    closeness = beliefs.matches.new_tensor([1.0 / abs(offset) for offset in OFFSETS])
    weights = (beliefs.matches + 0.02) * (0.05 + beliefs.continuations @ closeness)
    weights = weights * source.visible[:, None, None]
    return weights / (weights.sum(-1, keepdim=True) + 0.05)


def _features(beliefs: Beliefs, log_snr: Tensor, visible: Tensor) -> Tensor:
    certainty = beliefs.words.amax(-1)
    place = visible.cumsum(-1)
    length = place[..., -1:].expand_as(place)
    scalars = [
        3 * certainty,
        3 * beliefs.concepts.sum(-1),
        (log_snr[..., None] + 3).expand_as(certainty),
        (length - 10) / 4,
        3 * place / length,
    ]
    places = [sinusoids(values, _PLACE_FEATURES) for values in (place, length - place)]
    return torch.cat([*places, torch.stack(scalars, dim=-1)], dim=-1)
