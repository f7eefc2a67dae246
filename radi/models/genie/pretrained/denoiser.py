"""The pre-trained decoder as a denoiser. All that is new in it starts at zero.

It never reads a latent, but the belief that follows from it: softmax(log prior + evidence), over
the batch's vocabulary. Position i's input is the mean word vector under the belief about token
i - 1, which is the shifted input that the decoder was trained on.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radi.models.genie.pretrained.transformer import Architecture, Cache, Memory, Stack

_SCALARS, _GATES, _FARTHEST_END, _FARTHEST_LATER = 6, 7, 8, 4
_LATER_BIAS = -4.0
# Adam moves every weight at about one rate, so a gain makes its weights learn faster or slower.
# They are not learning rates in parameter groups, because stored weights depend on them.
_BIAS_GAIN, _GATE_GAIN = 10.0, 0.3
_VECTOR_GAIN, _SCALAR_GAIN, _LENGTH_GAIN = 0.1, 3.0, 10.0


class Context(NamedTuple):
    """What all passes over a batch share. Indices are into its vocabulary, of V tokens."""

    memory: Memory
    start: Tensor  # (width,): the decoder's first input
    vectors: Tensor  # (V, width)
    output_vectors: Tensor  # (V, width)
    output_bias: Tensor  # (examples, V): -inf for a token that the example may not use
    log_prior: Tensor  # (examples, V)
    rarity: Tensor  # (V,), from 0 to 1
    closes: Tensor  # (V,): the full stop and the end
    is_form: Tensor  # (examples, concepts, V): the first pieces of each concept's forms
    source: Tensor  # (examples, source length)
    source_weights: Tensor  # (examples, source length)
    lengths: Tensor  # (examples * copies,): of the targets, or 0 where none is given

    @property
    def examples(self) -> Tensor:
        """The example of each row."""
        return self.memory.rows // self.memory.copies

    def with_rows(self, rows: Tensor) -> Context:
        return self._replace(memory=self.memory._replace(rows=rows))


class Prefix(NamedTuple):
    tokens: Tensor  # (rows, known)
    caches: list[Cache]


class Noisy(NamedTuple):
    """T positions. Each sees the prefix before its start, and the others with the same start."""

    beliefs: Tensor  # (rows, T, V)
    times: Tensor  # (rows, T)
    positions: Tensor  # (T,)
    starts: Tensor  # (T,)


class View(NamedTuple):
    """What each of a pass's T positions sees: of the attention's keys, and of W beliefs."""

    positions: Tensor  # (T,)
    times: Tensor  # (rows, T)
    key_offsets: Tensor  # (T, cached + T)
    sees_key: Tensor
    belief_offsets: Tensor  # (T, W)
    sees_belief: Tensor


class Neighbours(NamedTuple):
    """What a position knows of the other positions' tokens."""

    earlier: Tensor  # (rows, T, V): two positions before
    previous: Tensor
    following: Tensor
    anywhere: Tensor
    said: Tensor  # (rows, T, concepts)
    unsaid: Tensor
    is_form: Tensor  # (rows, concepts, V)


class Denoiser(Stack):
    def __init__(self, size: Architecture, dropout: float) -> None:
        super().__init__(size, dropout, decodes=True)
        self.output_vectors = nn.Parameter(torch.zeros(size.vocabulary, size.width), False)
        self.output_bias = nn.Parameter(torch.zeros(size.vocabulary))
        features = 2 * size.width + _SCALARS + _FARTHEST_END
        self.from_features = nn.Parameter(torch.zeros(size.width, features))
        self.later_bias = nn.Parameter(torch.zeros(len(self.layers), size.heads, _FARTHEST_LATER))
        self.to_gates = nn.Parameter(torch.zeros(_GATES, size.width))
        self.gate_bias = nn.Parameter(torch.zeros(_GATES))

    def bias_of(self, vocabulary: Tensor) -> Tensor:
        return _BIAS_GAIN * self.output_bias[vocabulary]

    def read(
        self, known: Tensor, context: Context, caches: list[Cache] | None = None
    ) -> tuple[Tensor, list[Cache]]:
        """Next-token logits for the positions up to len(known) that `caches` does not hold yet."""
        count = known.shape[1]
        first = caches[0].own.keys.shape[2] if caches else 0
        columns = torch.arange(count + 1, device=known.device)
        positions = columns[first:]
        offsets = columns - positions[:, None]
        beliefs = _one_hot(known, context)
        times = beliefs.new_zeros(len(known), len(positions))
        to_known = offsets[:, :count]
        view = View(positions, times, offsets, offsets <= 0, to_known, to_known < 0)
        return self(beliefs, view, context, caches)

    def denoise(self, noisy: Noisy, prefix: Prefix, context: Context) -> Tensor:
        """Logits (rows, T, V) for the noisy positions, before their own evidence is added."""
        positions, starts = noisy.positions, noisy.starts
        cached, count = prefix.caches[0].own.keys.shape[2], prefix.tokens.shape[1]
        columns = torch.arange(cached, device=positions.device)
        offsets = torch.cat([columns, positions]) - positions[:, None]
        visible = torch.cat([columns < starts[:, None], starts == starts[:, None]], dim=1)
        # The cache may hold one position more than there are known tokens.
        distances, seen = (torch.cat([v[:, :count], v[:, cached:]], 1) for v in (offsets, visible))
        view = View(positions, noisy.times, offsets, visible, distances, seen & (distances != 0))
        beliefs = torch.cat([_one_hot(prefix.tokens, context), noisy.beliefs], dim=1)
        logits, _ = self(beliefs, view, context, prefix.caches)
        return logits

    def forward(
        self, beliefs: Tensor, view: View, context: Context, caches: list[Cache] | None
    ) -> tuple[Tensor, list[Cache]]:
        """Logits (rows, T, V) from `beliefs` (rows, W, V), and the caches with the T in them."""
        near = _neighbours(beliefs, view, context)
        vectors = near.previous @ context.vectors + (view.positions == 0)[:, None] * context.start
        x = self.enter(vectors + self._look_ahead(near, view, context), view.positions)
        filled = []
        for at, bias in enumerate(self._attention_biases(view)):
            x, cache = self.layers[at](x, bias, context.memory, caches[at] if caches else None)
            filled.append(cache)
        x = self.leave(x)
        gates = self._copy_gates(x)
        logits = F.linear(x * self.size.output_scale, context.output_vectors).float()
        logits = logits + context.output_bias[context.examples, None]
        for gate, term in zip(gates, _copy_terms(near, context), strict=True):
            logits = torch.addcmul(logits, gate, term)
        return logits, filled

    def _look_ahead(self, near: Neighbours, view: View, context: Context) -> Tensor:
        """What a decoder's input lacks: the next token, the unsaid concepts, time and length."""
        unit = context.vectors[:1].square().mean().sqrt()
        concepts = F.normalize(context.is_form, p=1, dim=-1) @ context.vectors
        vectors = [near.following @ context.vectors, near.unsaid @ concepts[context.examples]]
        count = near.unsaid.sum(-1)
        scalars = [(view.times > 0).float(), view.times]
        scalars += [near.previous.amax(-1), near.following.amax(-1), count / 2, count.clamp(max=1)]
        lengths = context.lengths[context.memory.rows, None]
        to_end = (lengths - 1 - view.positions).clamp(0, _FARTHEST_END - 1)
        features = [
            _VECTOR_GAIN * torch.cat(vectors, -1) / unit,
            _SCALAR_GAIN * torch.stack(scalars, -1),
            _LENGTH_GAIN * F.one_hot(to_end, _FARTHEST_END) * (lengths > 0)[..., None],
        ]
        return unit * F.linear(torch.cat(features, dim=-1), self.from_features)

    def _attention_biases(self, view: View) -> list[Tensor]:
        """For each layer: the decoder's own, and a learned one for the later keys."""
        offsets = view.key_offsets
        bias = self.attention_bias(offsets, view.sees_key)
        learned = self.later_bias[..., offsets.clamp(1, _FARTHEST_LATER) - 1]
        later = (_LATER_BIAS + _BIAS_GAIN * learned) * (offsets > 0)
        return [(bias + own).contiguous()[None] for own in later]  # For the fused kernels.

    def _copy_gates(self, states: Tensor) -> tuple[Tensor, ...]:
        """A weight (rows, T, 1) for each of the `_copy_terms`."""
        from_states = F.linear(F.layer_norm(states, states.shape[-1:]), self.to_gates)
        gates = (_GATE_GAIN * from_states).float() + _BIAS_GAIN * self.gate_bias
        return gates[..., None].unbind(-2)


def _neighbours(beliefs: Tensor, view: View, context: Context) -> Neighbours:
    masks = [view.sees_belief & (view.belief_offsets == offset) for offset in (-2, -1, 1)]
    parts = (torch.cat([*masks, view.sees_belief]).float() @ beliefs).chunk(4, dim=1)
    # Of a strided factor, a product with the word vectors would copy those for every row.
    earlier, previous, following, anywhere = (part.contiguous() for part in parts)
    is_form = context.is_form[context.examples]
    said = (anywhere @ is_form.mT).clamp(max=1)
    unsaid = is_form.amax(-1)[:, None] - said
    return Neighbours(earlier, previous, following, anywhere, said, unsaid, is_form)


def _copy_terms(near: Neighbours, context: Context) -> list[Tensor]:
    """Marks (rows, T, V) on the tokens that a gate may favour or hold back."""
    unsaid_forms, said_forms = near.unsaid @ near.is_form, near.said @ near.is_form
    rare_repeats = near.anywhere.clamp(max=1) * context.rarity
    early_ends = near.unsaid.sum(-1, keepdim=True).clamp(max=1) * context.closes
    copies = _source_counts(near.earlier, near.previous, context)
    return [unsaid_forms, said_forms, rare_repeats, early_ends, *copies]


def _one_hot(known: Tensor, context: Context) -> Tensor:
    zeros = torch.zeros(*known.shape, len(context.vectors), device=known.device)
    return zeros.scatter_(-1, known[..., None], 1.0)


def _source_counts(earlier: Tensor, previous: Tensor, context: Context) -> list[Tensor]:
    """How often the source has each token: at all, and after the last one or two of the output."""
    source = context.source[context.examples, None].expand(-1, previous.shape[1], -1)
    unigrams = context.source_weights[context.examples, None].expand_as(source)
    bigrams = unigrams * F.pad(previous.gather(-1, source), (1, -1))
    trigrams = bigrams * F.pad(earlier.gather(-1, source), (2, -2))
    zeros = torch.zeros_like(previous, dtype=unigrams.dtype)
    return [
        (3 * zeros.scatter_add(-1, source, counts)).log1p()
        for counts in (unigrams, bigrams, trigrams)
    ]
