"""Attention over unpadded tokens, and over the keys and values that earlier passes left.

Transformers' own layers call it, through their `AttentionInterface`. They see a batch as one row
of tokens, so no matrix product is spent on padding.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radi.models.base import Batch
from radi.models.source import UNUSED

NAME = "radi_memory"


class Layout(NamedTuple):
    """Where a batch's N tokens belong. An example has segments, which do not see each other."""

    segments: Tensor  # (examples, most tokens): each token's segment in the batch, or UNUSED
    slots: Tensor  # (N,): its place in `segments`, flattened
    places: Tensor  # (N,): its place in its segment
    remaining: Tensor  # (N,): the tokens after it there

    @classmethod
    def of(cls, sizes: Sequence[Sequence[int]]) -> Layout:
        """From the sizes of each example's segments."""
        flat, totals = np.concatenate(sizes), np.array(list(map(sum, sizes)))
        used = np.arange(totals.max()) < totals[:, None]
        segments = np.full(used.shape, UNUSED)
        segments[used] = np.repeat(np.arange(len(flat)), flat)
        remaining = np.repeat(flat.cumsum(), flat) - np.arange(flat.sum()) - 1
        places = np.repeat(flat, flat) - 1 - remaining
        return cls(*map(torch.from_numpy, (segments, np.flatnonzero(used), places, remaining)))

    @classmethod
    def read(cls, batch: Batch, name: str) -> Layout:
        return cls(*(batch[f"{name}_{field}"] for field in cls._fields))

    def named(self, name: str) -> Batch:
        return {f"{name}_{field}": value for field, value in self._asdict().items()}

    @property
    def examples(self) -> Tensor:
        """The example of each token."""
        return self.slots // self.segments.shape[1]

    @property
    def rows(self) -> Tensor:
        """The segment of each token."""
        return self.segments.flatten()[self.slots]

    def padded(self, values: Tensor) -> Tensor:
        """(N, ...) as (examples, most tokens, ...)."""
        zeros = values.new_zeros(self.segments.numel(), *values.shape[1:])
        return zeros.index_copy_(0, self.slots, values).unflatten(0, self.segments.shape)


class Memory(NamedTuple):
    """What earlier passes have read of each example: M tokens, with padding."""

    layers: dict[int, list[tuple[Tensor, Tensor]]]
    """Each pass's keys and values, (examples, heads, its tokens, head width)."""
    used: Tensor  # (examples, M)
    positions: Tensor  # (examples, M)


class Pass:
    """One pass through the network. Each token sees its segment, and its example's memory."""

    def __init__(self, layout: Layout, positions: Tensor, memory: Memory | None) -> None:
        self._layout, self._earlier = layout, memory.layers if memory else {}
        segments, self._positions = layout.segments, layout.padded(positions)
        used, positions = segments != UNUSED, self._positions
        visible = segments[:, :, None] == segments[:, None, :]
        if memory:
            remembered = memory.used[:, None].expand(-1, segments.shape[1], -1)
            visible = torch.cat([remembered, visible], dim=-1)
            used = torch.cat([memory.used, used], dim=1)
            positions = torch.cat([memory.positions, positions], dim=1)
        self._visible = visible[:, None]
        self.memory = Memory({}, used, positions)
        """The earlier memory with this pass's tokens, once it has run."""

    def attend(
        self, layer: int, parts: Sequence[Tensor], window: int | None, scale: float, dropout: float
    ) -> Tensor:
        layout, visible = self._layout, self._visible
        queries, keys, values = (
            layout.padded(part[0].transpose(0, 1)).transpose(1, 2).contiguous() for part in parts
        )
        self.memory.layers[layer] = passes = [*self._earlier.get(layer, ()), (keys, values)]
        if window:  # ModernBERT's local layers.
            distances = self._positions[:, :, None] - self.memory.positions[:, None]
            visible = visible & (distances.abs() < window)[:, None]
        if queries.is_cpu:
            mixed = _attend_in_parts(scale * queries, passes, visible, dropout)
        else:
            keys, values = (torch.cat(part, dim=2) for part in zip(*passes, strict=True))
            mixed = F.scaled_dot_product_attention(
                queries, keys, values, visible, dropout, scale=scale
            )
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, layout.slots)[None]


def _attend_in_parts(
    queries: Tensor, passes: Sequence[tuple[Tensor, Tensor]], visible: Tensor, dropout: float
) -> Tensor:
    """On a CPU, joining the keys and the fused kernel each take longer than all of this."""
    scores = torch.cat([queries @ keys.mT for keys, _ in passes], dim=-1)
    weights = F.dropout(scores.masked_fill_(~visible, -torch.inf).softmax(-1), dropout)
    shares = weights.split([keys.shape[2] for keys, _ in passes], dim=-1)
    first, *rest = (share @ values for share, (_, values) in zip(shares, passes, strict=True))
    return sum(rest, first)


def attention(
    module: nn.Module,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: None,
    *,
    radi_pass: Pass,
    scaling: float,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    """From (1, heads, N, head width) to (1, N, heads, head width)."""
    layer: Any = module.layer_idx
    parts = (queries, keys, values)
    return radi_pass.attend(layer, parts, sliding_window, scaling, dropout), None
