"""`pointer`'s transformer layers, and who may attend to whom in a block."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radi.config.model import PointerConfig

OFFSETS = (-1, 1, -2, 2)
"""The neighbours whose copying a position may continue."""
MOST_POSITIONS = 128
KeysValues = tuple[Tensor, Tensor]
Past = tuple[Tensor, Tensor, Tensor]
"""A decoder layer's keys, values and feed-forward inputs at the earlier positions."""


class Layout(NamedTuple):
    position: Tensor  # (T,), in the sentence
    sees: Tensor  # (T, W), true also for the slot itself
    others: Tensor  # (T, W): 1 where it sees another position
    neighbours: Tensor  # (offsets, T, W): 1 for the neighbour at that offset, if it is seen

    @property
    def previous(self) -> Tensor:
        return self.neighbours[OFFSETS.index(-1)]

    @property
    def following(self) -> Tensor:
        return self.neighbours[OFFSETS.index(1)]


def reading_layout(first: int, end: int, device: torch.device) -> Layout:
    """The positions from `first` to `end`, each of which sees all before it."""
    columns = torch.arange(end, device=device)
    position = columns[first:]
    return _layout(position, columns, columns <= position[:, None])


def block_layout(first: int, end: int, block: int, known: int, device: torch.device) -> Layout:
    """Noisy positions. Each sees its own block, and the `known` positions that precede it."""
    clean, position = torch.arange(known, device=device), torch.arange(first, end, device=device)
    start = (position - (position - first) % block)[:, None]
    sees = torch.cat([clean < start, start == start.T], dim=1)
    return _layout(position, torch.cat([clean, position]), sees)


def _layout(position: Tensor, columns: Tensor, sees: Tensor) -> Layout:
    offset = columns - position[:, None]
    neighbours = torch.stack([sees & (offset == wanted) for wanted in OFFSETS])
    return Layout(position, sees, (sees & (offset != 0)).float(), neighbours.float())


def shifted(values: Tensor, offset: int, dim: int) -> Tensor:
    """result[i] = values[i + offset] along the negative `dim`, and zero beyond the ends."""
    size = values.shape[dim]
    padded = F.pad(values, (0, 0) * (-dim - 1) + (max(-offset, 0), max(offset, 0)))
    return padded.narrow(dim, max(offset, 0), size)


def sinusoids(values: Tensor, width: int) -> Tensor:
    """Features of small counts, such as positions and ranks, with no upper limit."""
    frequencies = torch.logspace(0.3, -1.8, width // 2, device=values.device)
    angles = values[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class KeysAndValues(nn.Module):
    def __init__(self, width: int, heads: int, bias: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 2 * width, bias=bias)

    def forward(self, states: Tensor) -> KeysValues:
        keys, values = self.project(states).chunk(2, dim=-1)
        return _split_heads(keys, self.heads), _split_heads(values, self.heads)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, bias: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=bias)
        self.out = nn.Linear(width, width)

    def forward(self, states: Tensor, keys_values: KeysValues, mask: Tensor) -> Tensor:
        queries = _split_heads(self.query(states), self.heads)
        mixed = F.scaled_dot_product_attention(queries, *keys_values, mask)
        return self.out(mixed.transpose(1, 2).flatten(2))


class NeighbourFeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.from_previous = nn.Parameter(0.3 * torch.randn(width))
        self.from_next = nn.Parameter(0.3 * torch.randn(width))
        self.up = nn.Linear(width, inner)
        self.down = nn.Linear(inner, width)

    def forward(self, states: Tensor, previous: Tensor, following: Tensor) -> Tensor:
        mixed = states + self.from_previous * previous + self.from_next * following
        return self.down(F.gelu(self.up(mixed)))


class Entry(nn.Module):
    """BERT's embedding of positions and its norm, for layers that start from BERT's."""

    def __init__(self, size: PointerConfig) -> None:
        super().__init__()
        self.used = size.pretrained_layers
        if self.used:
            self.places = nn.Embedding(MOST_POSITIONS, size.width)
            self.norm = nn.LayerNorm(size.width)

    def forward(self, states: Tensor, position: Tensor) -> Tensor:
        if not self.used:
            return states
        return self.norm(states + self.places(position.clamp(max=MOST_POSITIONS - 1)))


class _Layer(nn.Module):
    """A norm comes before each part or, as in BERT, after it."""

    def __init__(self, size: PointerConfig, dropout: float) -> None:
        super().__init__()
        width, self.as_bert = size.width, size.pretrained_layers
        self.own_norm = nn.LayerNorm(width)
        self.own = Attention(width, size.heads, self.as_bert)
        self.own_keys = KeysAndValues(width, size.heads, self.as_bert)
        self.mix_norm = nn.LayerNorm(width)
        self.mix = NeighbourFeedForward(width, size.feed_forward)
        self.dropout = nn.Dropout(dropout)

    def _before(self, norm: nn.Module, states: Tensor) -> Tensor:
        return states if self.as_bert else norm(states)

    def _after(self, norm: nn.Module, states: Tensor, change: Tensor) -> Tensor:
        states = states + self.dropout(change)
        return norm(states) if self.as_bert else states


class EncoderLayer(_Layer):
    def forward(self, states: Tensor, visible: Tensor, continues: Tensor) -> Tensor:
        """`continues` (rows, length) marks the positions that follow on from the one before.

        `visible` is (rows, 1, length), or (rows, length, length) where it differs by position.
        """
        normed = self._before(self.own_norm, states)
        attended = self.own(normed, self.own_keys(normed), visible[:, None])
        states = self._after(self.own_norm, states, attended)
        normed, continues = self._before(self.mix_norm, states), continues[..., None]
        neighbours = shifted(normed, -1, -2) * continues, shifted(normed * continues, 1, -2)
        return self._after(self.mix_norm, states, self.mix(normed, *neighbours))


class DecoderLayer(_Layer):
    def __init__(self, size: PointerConfig, dropout: float) -> None:
        super().__init__(size, dropout)
        self.cross_norm, self.cross = nn.LayerNorm(size.width), Attention(size.width, size.heads)

    def forward(
        self,
        states: Tensor,
        layout: Layout,
        past: Past | None,
        source: KeysValues,
        source_visible: Tensor,
    ) -> tuple[Tensor, Past]:
        """The new states, and `past` with these slots added. An example's rows are adjacent."""
        normed = self._before(self.own_norm, states)
        keys, values = self.own_keys(normed)
        if past is not None:
            keys, values = torch.cat([past[0], keys], dim=2), torch.cat([past[1], values], dim=2)
        states = self._after(self.own_norm, states, self.own(normed, (keys, values), layout.sees))

        by_example = self.cross_norm(states).reshape(len(source_visible), -1, states.shape[-1])
        attended = self.cross(by_example, source, source_visible[:, None, None])
        states = states + self.dropout(attended).view(states.shape)

        normed = self._before(self.mix_norm, states)
        columns = normed if past is None else torch.cat([past[2], normed], dim=1)
        mixed = self.mix(normed, layout.previous @ columns, layout.following @ columns)
        return self._after(self.mix_norm, states, mixed), (keys, values, columns)


def _split_heads(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)
