"""Pre-norm transformer layers whose feed-forward also sees both neighbours."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

KeysValues = tuple[Tensor, Tensor]


def shifted(values: Tensor, offset: int, dim: int) -> Tensor:
    """result[i] = values[i + offset] along the negative `dim`, and zero beyond the ends."""
    size = values.shape[dim]
    padded = F.pad(values, (0, 0) * (-dim - 1) + (max(-offset, 0), max(offset, 0)))
    return padded.narrow(dim, max(offset, 0), size)


def sinusoids(values: Tensor, width: int) -> Tensor:
    """Features of small counts, such as places and ranks, with no upper limit."""
    frequencies = torch.logspace(0.3, -1.8, width // 2, device=values.device)
    angles = values[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class KeysAndValues(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 2 * width, bias=False)

    def forward(self, states: Tensor) -> KeysValues:
        keys, values = self.project(states).chunk(2, dim=-1)
        return _split_heads(keys, self.heads), _split_heads(values, self.heads)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width)

    def forward(self, states: Tensor, keys_values: KeysValues, visible: Tensor) -> Tensor:
        """States (rows, queries, width) attend to the keys that are `visible` (rows, keys)."""
        queries = _split_heads(self.query(states), self.heads)
        mixed = F.scaled_dot_product_attention(queries, *keys_values, visible[:, None, None])
        return self.out(mixed.transpose(1, 2).flatten(2))


class NeighbourFeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.from_previous = nn.Parameter(0.3 * torch.randn(width))
        self.from_next = nn.Parameter(0.3 * torch.randn(width))
        self.up = nn.Linear(width, inner)
        self.down = nn.Linear(inner, width)

    def forward(self, states: Tensor, continues: Tensor) -> Tensor:
        """`continues` (rows, length) marks the positions that follow on from the one before."""
        continues = continues[..., None]
        previous = shifted(states, -1, -2) * continues
        following = shifted(states * continues, 1, -2)
        mixed = states + self.from_previous * previous + self.from_next * following
        return self.down(F.gelu(self.up(mixed)))


class Layer(nn.Module):
    """Self-attention, attention to the source if it `reads_source`, and the feed-forward."""

    def __init__(
        self, width: int, heads: int, inner: int, dropout: float, reads_source: bool = False
    ) -> None:
        super().__init__()
        self.own_norm, self.own = nn.LayerNorm(width), Attention(width, heads)
        self.own_keys = KeysAndValues(width, heads)
        if reads_source:
            self.cross_norm, self.cross = nn.LayerNorm(width), Attention(width, heads)
        self.mix_norm, self.mix = nn.LayerNorm(width), NeighbourFeedForward(width, inner)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        states: Tensor,
        visible: Tensor,
        continues: Tensor,
        source: tuple[KeysValues, Tensor] | None = None,
    ) -> Tensor:
        """`source` is keys, values and their mask, once for each example's adjacent rows."""
        normed = self.own_norm(states)
        states = states + self.dropout(self.own(normed, self.own_keys(normed), visible))
        if source is not None:
            by_example = self.cross_norm(states).reshape(len(source[1]), -1, states.shape[-1])
            states = states + self.dropout(self.cross(by_example, *source)).view(states.shape)
        return states + self.dropout(self.mix(self.mix_norm(states), continues))


def _split_heads(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)
