"""Attention over unpadded tokens, and over the keys and values that the source left.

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
        if len(values) < self.segments.numel():
            zeros = values.new_zeros(self.segments.numel(), *values.shape[1:])
            values = zeros.index_copy_(0, self.slots, values)
        return values.unflatten(0, self.segments.shape)

    def unpadded(self, values: Tensor) -> Tensor:
        """The reverse of `padded`."""
        values = values.flatten(0, 1)
        return values.index_select(0, self.slots) if len(self.slots) < len(values) else values


class Memory(NamedTuple):
    """What a pass has read of each example: M tokens, with padding."""

    layers: dict[int, tuple[Tensor, Tensor]]
    """Keys and values, (examples, heads, M, head width)."""
    used: Tensor  # (examples, M)
    positions: Tensor  # (examples, M)


class Pass:
    """One pass through the network, in which each token sees its own segment.

    Given the `source`, it sees that too. Without one it reads the source, whose first segment, the
    query, also sees the passages.
    """

    def __init__(self, layout: Layout, positions: Tensor, source: Memory | None) -> None:
        self._layout, self._source, segments = layout, source, layout.segments
        self.memory = Memory({}, segments != UNUSED, layout.padded(positions))
        """Its own tokens, once it has run."""
        visible = segments[:, :, None] == segments[:, None, :]
        self._seen_positions = self.memory.positions
        if source:
            remembered = source.used[:, None].expand(-1, segments.shape[1], -1)
            visible = torch.cat([remembered, visible], dim=-1)
            self._seen_positions = torch.cat([source.positions, self.memory.positions], dim=1)
        else:
            is_query = segments == segments[:, :1]
            visible |= is_query[:, :, None] & self.memory.used[:, None, :]
        self._visible = visible[:, None]

    def attend(
        self, layer: int, parts: Sequence[Tensor], window: int | None, scale: float, dropout: float
    ) -> Tensor:
        layout, visible = self._layout, self._visible
        is_batch = len(layout.segments) > 1
        if is_batch:
            parts = [layout.padded(part[0].transpose(0, 1)).transpose(1, 2) for part in parts]
        queries, keys, values = parts
        if self._source:
            source_keys, source_values = self._source.layers[layer]
            keys = torch.cat([source_keys, keys], dim=2)
            values = torch.cat([source_values, values], dim=2)
        else:
            self.memory.layers[layer] = keys.contiguous(), values.contiguous()
        if window:  # ModernBERT's local layers.
            distances = self.memory.positions[:, :, None] - self._seen_positions[:, None]
            visible = visible & (distances.abs() < window)[:, None]
        if queries.is_cpu and is_batch:  # There, the fused kernel is the slower in bf16.
            scores = (scale * queries @ keys.mT).masked_fill_(~visible, -torch.inf)
            mixed = F.dropout(scores.softmax(-1), dropout) @ values
        else:
            mixed = F.scaled_dot_product_attention(
                queries, keys, values, visible, dropout, scale=scale
            )
        mixed = mixed.transpose(1, 2)
        return layout.unpadded(mixed)[None] if is_batch else mixed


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
    is_fused = isinstance(getattr(module, "key", None), nn.Identity)
    parts = queries.chunk(3, dim=1) if is_fused else (queries, keys, values)
    return radi_pass.attend(layer, parts, sliding_window, scaling, dropout), None


@torch.no_grad()
def fuse_projections(network: nn.Module) -> None:
    """For sampling: BERT's `query` gives the keys and values too, in one matrix product."""
    for module in list(network.modules()):
        if isinstance(getattr(module, "key", None), nn.Linear):
            parts = [module.get_submodule(name) for name in ("query", "key", "value")]
            weight, bias = (
                torch.cat([p.get_parameter(n) for p in parts]) for n in ("weight", "bias")
            )
            fused = nn.Linear(weight.shape[1], len(weight), device="meta")
            fused.weight, fused.bias = nn.Parameter(weight, False), nn.Parameter(bias, False)
            module.query, module.key, module.value = fused, nn.Identity(), nn.Identity()
