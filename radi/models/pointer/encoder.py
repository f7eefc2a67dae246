"""Reads concepts and passages once, into all that the denoiser needs at every step.

Shapes: B examples, S source positions, C concepts, V words of the batch, E vector width; in the
denoiser also N samples of an example, T positions of a pass, and W positions that those may see.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from radi.config.model import PointerConfig
from radi.data.hub import model_file
from radi.errors import RadiError
from radi.models.base import Batch
from radi.models.pointer.collator import CONCEPT, PADDING
from radi.models.pointer.layers import (
    OFFSETS,
    EncoderLayer,
    Entry,
    KeysAndValues,
    KeysValues,
    shifted,
    sinusoids,
)
from radi.models.source import UNUSED, same_piece

POINTER_WIDTH = 64
IMPOSSIBLE = -1e9
_POSITION_FEATURES = 16
_BIAS_GAIN = 5
_BY_EXAMPLE = (
    *("ids", "visible", "states", "pointer_keys"),
    *("is_form", "concept_vectors", "log_prior", "base_logits"),
)


@dataclass
class Source:
    ids: Tensor  # (B, S), into the batch's words
    visible: Tensor  # (B, S)
    linked: list[Tensor]  # (B, S) for each offset: that neighbour is in the same sentence
    states: Tensor  # (B, S, width)
    keys_values: list[KeysValues]  # for each decoder layer
    pointer_keys: Tensor  # (B, S, POINTER_WIDTH)
    vectors: Tensor  # (V, E)
    codes: Tensor  # (V, code width)
    word_classes: Tensor  # (2, V): content words, function words
    is_form: Tensor  # (B, C, V)
    concept_vectors: Tensor  # (B, C, E)
    log_prior: Tensor  # (B, V)
    base_logits: Tensor  # (B, V)

    def of(self, examples: Tensor) -> Source:
        """The same for some of the examples."""
        return replace(
            self,
            linked=[flags[examples] for flags in self.linked],
            keys_values=[(keys[examples], values[examples]) for keys, values in self.keys_values],
            **{name: getattr(self, name)[examples] for name in _BY_EXAMPLE},
        )


class SourceEncoder(nn.Module):
    def __init__(self, size: PointerConfig, vector_width: int, words: int, dropout: float) -> None:
        super().__init__()
        width, heads = size.width, size.heads
        self.word_bias = nn.Parameter(torch.zeros(words + 1))
        self.from_vector = nn.Linear(vector_width, width)
        self.from_features = nn.Linear(3 * _POSITION_FEATURES + 4, width, bias=False)
        self.entry = Entry(size)
        self.layers = nn.ModuleList(EncoderLayer(size, dropout) for _ in range(size.encoder_layers))
        self.norm = nn.LayerNorm(width)
        self.for_decoder = nn.ModuleList(
            KeysAndValues(width, heads) for _ in range(size.decoder_layers)
        )
        self.for_pointer = nn.Linear(width, POINTER_WIDTH, bias=False)

    def forward(self, batch: Batch, vectors: Tensor) -> Source:
        ids, segment, is_form = batch["source"], batch["segment"], batch["is_form"]
        visible = segment != PADDING
        counts = torch.zeros_like(is_form[:, 0]).scatter_add(1, ids, visible.to(is_form.dtype))
        sentence = (segment + 1).clamp(min=0)  # Concepts have no order, so no neighbours.
        linked = [(sentence > 0) & (sentence == shifted(sentence, at, -1)) for at in OFFSETS]
        states = F.embedding(ids, self.from_vector(vectors))
        states = self.entry(
            states + self.from_features(_features(batch, counts)), batch["position"]
        )
        continues = linked[OFFSETS.index(-1)]
        if "apart" in batch:
            states = self.norm(self._apart(states, continues, *batch["apart"]))
        else:
            states = self.norm(self._through_layers(states, visible[:, None], continues))

        log_prior = _prior(batch["unigram"], counts > 0, is_form).log()
        bias = _BIAS_GAIN * self.word_bias[batch["word_ids"]]
        base_logits = bias + 0.5 * batch["unigram"].log() + 0.5 * log_prior
        if "allowed" in batch:
            log_prior = log_prior.masked_fill(~batch["allowed"], IMPOSSIBLE)
            base_logits = base_logits.masked_fill(~batch["allowed"], IMPOSSIBLE)
        function_words = batch["is_function_word"]
        return Source(
            ids=ids,
            visible=visible,
            linked=linked,
            states=states,
            keys_values=[project(states) for project in self.for_decoder],
            pointer_keys=self.for_pointer(states),
            vectors=vectors,
            codes=batch["codes"],
            word_classes=torch.stack([~function_words, function_words]).to(is_form.dtype),
            is_form=is_form,
            concept_vectors=_shares(is_form * batch["unigram"].sqrt()) @ vectors,
            log_prior=log_prior,
            base_logits=base_logits,
        )

    def _through_layers(self, states: Tensor, visible: Tensor, continues: Tensor) -> Tensor:
        for layer in self.layers:
            states = layer(states, visible, continues)
        return states

    def _apart(self, states: Tensor, continues: Tensor, index: Tensor, positions: Tensor) -> Tensor:
        """Encode the `packed` pieces. A concept gets the mean of its states in all of them."""
        shape, used = index.shape[1:], (index != UNUSED).flatten(1)
        index = index.flatten(1).clamp(min=0)
        wide = index[..., None].expand(-1, -1, states.shape[-1])
        rows = self._through_layers(
            states.gather(1, wide).unflatten(1, shape).flatten(0, 1),
            same_piece(positions.flatten(0, 1)),
            (continues.gather(1, index) & used).view(-1, shape[1]),
        ).view(wide.shape)
        total = rows.new_zeros(states.shape).scatter_add(1, wide, rows * used[..., None])
        copies = index.new_zeros(continues.shape).scatter_add(1, index, used.long())
        return total / copies.clamp(min=1)[..., None]


def _features(batch: Batch, counts: Tensor) -> Tensor:
    ids, segment = batch["source"], batch["segment"]
    ordered = (segment >= 0)[..., None]
    positions = [
        sinusoids(batch[name], _POSITION_FEATURES) * ordered
        for name in ("segment", "position", "position_from_end")
    ]
    scalars = [
        (segment == CONCEPT).to(counts.dtype),
        batch["is_form"].amax(1).gather(1, ids),
        counts.gather(1, ids).clamp(min=1).log(),
        batch["passage_coverage"].to(counts.dtype),
    ]
    return torch.cat([*positions, 3 * torch.stack(scalars, dim=-1)], dim=-1)


def _prior(unigram: Tensor, in_source: Tensor, is_form: Tensor) -> Tensor:
    """How likely each word is at a position of the target, before any evidence."""
    concepts = _shares(is_form * unigram.sqrt()).sum(1)
    return 0.5 * unigram + 0.25 * _shares(in_source.to(unigram.dtype)) + 0.08 * concepts


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-12)


class WordVectors(nn.Module):
    table: Tensor

    def __init__(self, pieces: int, width: int, frozen: bool) -> None:
        super().__init__()
        if frozen:
            self.register_buffer("table", torch.zeros(pieces, width, dtype=torch.float16))
        else:
            # Small, so that Adam's steps move a rare word; the norm below restores the scale.
            self.table = nn.Parameter(0.05 * torch.randn(pieces, width))

    def forward(self, batch: Batch) -> Tensor:
        """(words, width) for the batch's words."""
        pieces = F.embedding(batch["pieces"], self.table).to(batch["codes"].dtype)
        positions = torch.arange(len(pieces), device=pieces.device)
        summed = F.embedding_bag(positions, pieces, batch["piece_offsets"], mode="sum")
        return F.layer_norm(summed, summed.shape[-1:])


def pretrained_table(name: str) -> Tensor:
    """The word-piece vectors of a BERT-style model, centred and normalised."""
    path = model_file(name, "model.safetensors")
    with safe_open(path, framework="pt") as weights:
        names = [key for key in weights.keys() if key.endswith("word_embeddings.weight")]  # noqa: SIM118
        if not names:
            raise RadiError(f"{path}: has no word embeddings; name a BERT-style model")
        table = weights.get_tensor(names[0]).float()
    return F.layer_norm(table - table.mean(0), table.shape[-1:])
