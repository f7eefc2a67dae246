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
# Adam moves every weight at about one rate, which these factors raise or lower.
_FAST, _SLOW = 10.0, 0.1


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
        return _FAST * self.output_bias[vocabulary]

    def read(
        self, known: Tensor, context: Context, caches: list[Cache] | None = None
    ) -> tuple[Tensor, list[Cache]]:
        """Next-token logits for the positions up to len(known) that `caches` does not hold yet."""
        count, first = known.shape[1], caches[0].own.keys.shape[2] if caches else 0
        columns = torch.arange(count + 1, device=known.device)
        positions = columns[first:]
        offsets = columns - positions[:, None]
        beliefs = _one_hot(known, context)
        times = beliefs.new_zeros(len(known), len(positions))
        earlier = offsets[:, :count]
        return self(
            beliefs, earlier, earlier < 0, times, positions, offsets, offsets <= 0, context, caches
        )

    def denoise(
        self,
        beliefs: Tensor,
        times: Tensor,
        positions: Tensor,
        starts: Tensor,
        known: Tensor,
        context: Context,
        caches: list[Cache],
    ) -> Tensor:
        """Logits (rows, T, V) for noisy `positions` (T,), before their own evidence is added.

        Each sees the `known` tokens before `starts` (T,), and the noisy positions with its start.
        """
        cached, count = caches[0].own.keys.shape[2], known.shape[1]
        columns = torch.arange(cached, device=known.device)
        offsets = torch.cat([columns, positions]) - positions[:, None]
        visible = torch.cat([columns < starts[:, None], starts == starts[:, None]], dim=1)
        # The cache may hold one position more than there are known tokens.
        distances, seen = (torch.cat([v[:, :count], v[:, cached:]], 1) for v in (offsets, visible))
        beliefs = torch.cat([_one_hot(known, context), beliefs], dim=1)
        others = seen & (distances != 0)
        return self(
            beliefs, distances, others, times, positions, offsets, visible, context, caches
        )[0]

    def forward(
        self,
        beliefs: Tensor,
        distances: Tensor,
        others: Tensor,
        times: Tensor,
        positions: Tensor,
        offsets: Tensor,
        visible: Tensor,
        context: Context,
        caches: list[Cache] | None,
    ) -> tuple[Tensor, list[Cache]]:
        """Logits (rows, T, V) from `beliefs` (rows, W, V), of which a position uses the `others`.

        `distances` and `others` are (T, W); `offsets` and `visible` are (T, cached + T).
        """
        masks = torch.cat([others & (distances == at) for at in (-2, -1, 1)] + [others])
        # Of a strided factor, a product with the word vectors would copy those for every row.
        parts = (masks.float() @ beliefs).chunk(4, dim=1)
        earlier, previous, following, held = (part.contiguous() for part in parts)
        is_form = context.is_form[context.examples]
        said = (held @ is_form.mT).clamp(max=1)
        unsaid = is_form.amax(-1)[:, None] - said

        vectors = previous @ context.vectors + (positions == 0)[:, None] * context.start
        features = self._features(previous, following, unsaid, times, positions, context)
        x = self.enter(vectors + features, positions)
        bias = self.attention_bias(offsets, visible)
        later = _LATER_BIAS + _FAST * self.later_bias[..., offsets.clamp(1, _FARTHEST_LATER) - 1]
        filled = []
        for at, layer in enumerate(self.layers):
            own_bias = (bias + later[at] * (offsets > 0)).contiguous()  # For the fused kernels.
            x, cache = layer(x, own_bias[None], context.memory, caches[at] if caches else None)
            filled.append(cache)
        x = self.leave(x)

        from_state = 3 * _SLOW * F.linear(F.layer_norm(x, x.shape[-1:]), self.to_gates)
        gates = (from_state.float() + _FAST * self.gate_bias)[..., None].unbind(-2)
        terms = (
            unsaid @ is_form,
            said @ is_form,
            held.clamp(max=1) * context.rarity,
            unsaid.sum(-1, keepdim=True).clamp(max=1) * context.closes,
            *_source_counts(earlier, previous, context),
        )
        logits = F.linear(x * self.size.output_scale, context.output_vectors).float()
        logits = logits + context.output_bias[context.examples, None]
        for gate, term in zip(gates, terms, strict=True):
            logits = torch.addcmul(logits, gate, term)
        return logits, filled

    def _features(
        self,
        previous: Tensor,
        following: Tensor,
        unsaid: Tensor,
        times: Tensor,
        positions: Tensor,
        context: Context,
    ) -> Tensor:
        """What a decoder's input lacks: the next token, the unsaid concepts, time and length."""
        unit = context.vectors[:1].square().mean().sqrt()
        concepts = F.normalize(context.is_form, p=1, dim=-1) @ context.vectors
        vectors = torch.cat([following @ context.vectors, unsaid @ concepts[context.examples]], -1)
        count = unsaid.sum(-1)
        scalars = [(times > 0).float(), times, previous.amax(-1), following.amax(-1)]
        scalars += [count / 2, count.clamp(max=1)]
        lengths = context.lengths[context.memory.rows, None]
        to_end = F.one_hot((lengths - 1 - positions).clamp(0, _FARTHEST_END - 1), _FARTHEST_END)
        features = [_SLOW * vectors / unit, 3 * torch.stack(scalars, -1)]
        features.append(_FAST * to_end * (lengths > 0)[..., None])
        return unit * F.linear(torch.cat(features, dim=-1), self.from_features)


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
