"""T5's and BART's layers, with positions, masks and cached keys in the caller's hands.

Transformers' `T5Block` is not used: in version 5.2 it has no fused attention, and cannot share a
source's keys among its rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
}


@dataclass(frozen=True)
class Architecture:
    """T5 has RMS norms before each part and relative positions; BART, norms after and absolute."""

    kind: str
    vocabulary: int
    width: int
    heads: int
    head_width: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    activation: str
    gated: bool
    norm_eps: float
    positions: int
    """Rows of the position table: T5's buckets, or BART's positions."""
    max_distance: int
    input_scale: float
    output_scale: float
    start_id: int
    end_id: int
    opening: list[int]
    """What every source and target begins with: BART's <s>."""

    @property
    def is_t5(self) -> bool:
        return self.kind == "t5"

    def norm(self) -> nn.Module:
        return (nn.RMSNorm if self.is_t5 else nn.LayerNorm)(self.width, eps=self.norm_eps)


class KeysValues(NamedTuple):
    keys: Tensor  # (rows, heads, length, head width)
    values: Tensor

    def take(self, rows: Tensor) -> KeysValues:
        return KeysValues(self.keys[rows], self.values[rows])


class Cache(NamedTuple):
    """What a decoder layer has computed: for each row's tokens, and for each example's source."""

    own: KeysValues
    source: KeysValues


class Memory(NamedTuple):
    """The encoded sources. Each has `copies` rows, of which those at `rows` are still computed."""

    states: Tensor  # (examples, length, width)
    attention_mask: Tensor  # (examples, length)
    rows: Tensor
    copies: int


class Attention(nn.Module):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        inner, bias = size.heads * size.head_width, not size.is_t5
        self.query, self.key, self.value = (nn.Linear(size.width, inner, bias) for _ in range(3))
        self.out = nn.Linear(inner, size.width, bias)
        self._heads, self._scale = size.heads, 1.0 if size.is_t5 else size.head_width**-0.5

    def keys_values(self, states: Tensor) -> KeysValues:
        return KeysValues(*(self._split(of(states)).contiguous() for of in (self.key, self.value)))

    def forward(self, x: Tensor, seen: KeysValues, mask: Tensor) -> Tensor:
        return self.out(self._attend(self.query(x), seen, mask))

    def to_source(self, x: Tensor, seen: KeysValues, memory: Memory) -> Tensor:
        """An example's rows attend as one long row, so that its keys are not copied."""
        queries, examples = self.query(x), len(memory.states)
        grid = queries.new_zeros(examples * memory.copies, *queries.shape[1:])
        joined = grid.index_copy(0, memory.rows, queries).view(examples, -1, grid.shape[-1])
        mixed = self._attend(joined, seen, memory.attention_mask[:, None, None])
        return self.out(mixed.reshape(grid.shape)[memory.rows])

    def _attend(self, queries: Tensor, seen: KeysValues, mask: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(self._split(queries), *seen, mask, scale=self._scale)
        return mixed.transpose(1, 2).flatten(2)

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self._heads, -1)).transpose(1, 2)


class Layer(nn.Module):
    def __init__(self, size: Architecture, dropout: float, decodes: bool) -> None:
        super().__init__()
        self.attention, self.attention_norm = Attention(size), size.norm()
        if decodes:
            self.cross, self.cross_norm = Attention(size), size.norm()
        self.expand = nn.Linear(size.width, size.feed_forward, not size.is_t5)
        self.gate = nn.Linear(size.width, size.feed_forward, bias=False) if size.gated else None
        self.contract = nn.Linear(size.feed_forward, size.width, not size.is_t5)
        self.feed_forward_norm, self.dropout = size.norm(), nn.Dropout(dropout)
        self._activation, self._norm_first = ACTIVATIONS[size.activation], size.is_t5

    def forward(
        self, x: Tensor, bias: Tensor, memory: Memory | None = None, cache: Cache | None = None
    ) -> tuple[Tensor, Cache | None]:
        """`bias` (..., heads, length, cached + length) is -inf where attention is barred."""
        entering = self._enter(x, self.attention_norm)
        own = self.attention.keys_values(entering)
        if cache:
            own = KeysValues(*(torch.cat(pair, 2) for pair in zip(cache.own, own, strict=True)))
        x = self._leave(x, self.attention(entering, own, bias), self.attention_norm)
        if memory:
            cache = Cache(own, cache.source if cache else self.cross.keys_values(memory.states))
            found = self.cross.to_source(self._enter(x, self.cross_norm), cache.source, memory)
            x = self._leave(x, found, self.cross_norm)
        entering = self._enter(x, self.feed_forward_norm)
        hidden = self._activation(self.expand(entering))
        hidden = hidden * self.gate(entering) if self.gate else hidden
        return self._leave(x, self.contract(hidden), self.feed_forward_norm), cache

    def _enter(self, x: Tensor, norm: nn.Module) -> Tensor:
        return norm(x) if self._norm_first else x

    def _leave(self, x: Tensor, change: Tensor, norm: nn.Module) -> Tensor:
        x = x + self.dropout(change)
        return x if self._norm_first else norm(x)


class Stack(nn.Module):
    """The layers of an encoder or a decoder, and what comes before and after them."""

    def __init__(self, size: Architecture, dropout: float, decodes: bool) -> None:
        super().__init__()
        count = size.decoder_layers if decodes else size.encoder_layers
        self.size, self._decodes = size, decodes
        self.positions = nn.Embedding(size.positions, size.heads if size.is_t5 else size.width)
        self.layers = nn.ModuleList(Layer(size, dropout, decodes) for _ in range(count))
        self.norm = size.norm()

    def enter(self, vectors: Tensor, positions: Tensor) -> Tensor:
        vectors = vectors * self.size.input_scale
        return vectors if self.size.is_t5 else self.norm(vectors + self.positions(positions))

    def leave(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.size.is_t5 else x

    def attention_bias(self, offsets: Tensor, visible: Tensor) -> Tensor:
        """(..., heads, queries, keys), for keys that lie `offsets` after their queries.

        A decoder has no buckets for later keys, and takes those of earlier ones.
        """
        bias = torch.zeros((), device=offsets.device)
        if self.size.is_t5:
            count = self.size.positions // (1 if self._decodes else 2)
            buckets = _buckets(offsets.abs(), count, self.size.max_distance)
            buckets = buckets if self._decodes else buckets + count * (offsets > 0)
            # A GPU's fused kernels take only a bias whose last stride is 1.
            bias = self.positions(buckets).movedim(-1, -3).contiguous()
        return torch.where(visible.unsqueeze(-3), bias, -torch.inf)


class Encoder(Stack):
    def forward(self, vectors: Tensor, positions: Tensor, visible: Tensor) -> Tensor:
        """`positions` are (rows or 1, length), and `visible` is (rows, length or 1, length)."""
        bias = self.attention_bias(positions[:, None] - positions[..., None], visible)
        x = self.enter(vectors, positions)
        for layer in self.layers:
            x, _ = layer(x, bias)
        return self.leave(x)


def _buckets(distances: Tensor, count: int, max_distance: int) -> Tensor:
    """Half of the buckets hold one distance each, and the rest widen geometrically."""
    exact = count // 2
    share = (distances.clamp(min=exact) / exact).log() / math.log(max_distance / exact)
    far = (exact + (share * (count - exact)).long()).clamp(max=count - 1)
    return torch.where(distances < exact, distances, far)
