"""GENIE's networks: a BERT encoder, and a denoiser that attends to it.

The encoder is not Transformers' BERT, whose import alone would add seconds to loading a model.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad, scaled_dot_product_attention

from radi.diffusion.rounding import full_precision
from radi.models.genie.original.settings import Settings
from radi.models.source import same_piece

KeysValues = tuple[Tensor, Tensor]
"""Each (sources, heads, length, width / heads)."""


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, *, bias: bool, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(width, width, bias=bias)
        self.key = nn.Linear(width, width, bias=bias)
        self.value = nn.Linear(width, width, bias=bias)
        self.out = nn.Linear(width, width)

    def keys_values(self, memory: Tensor) -> KeysValues:
        return self._split_heads(self.key(memory)), self._split_heads(self.value(memory))

    def forward(self, x: Tensor, memory: Tensor | KeysValues, visible: Tensor | None) -> Tensor:
        """Rows (sources * n, length, width) attend to the `visible` (sources, tokens) memory.

        The n adjacent rows of a source become one long query, so its memory is never repeated.
        `visible` may also differ by query: (sources, length, tokens).
        """
        keys, values = self.keys_values(memory) if isinstance(memory, Tensor) else memory
        queries = self._split_heads(self.query(x).view(len(keys), -1, x.shape[-1]))
        mixed = scaled_dot_product_attention(
            queries,
            keys,
            values,
            attn_mask=None if visible is None else visible.view(len(keys), 1, -1, keys.shape[2]),
            dropout_p=self.dropout if self.training else 0.0,
        )
        return self.out(mixed.transpose(1, 2).reshape(x.shape))

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class EncoderLayer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.attention = Attention(width, settings.heads, bias=True, dropout=settings.dropout)
        self.attention_norm = nn.LayerNorm(width, settings.norm_eps)
        self.expand = nn.Linear(width, settings.encoder_feed_forward)
        self.contract = nn.Linear(settings.encoder_feed_forward, width)
        self.output_norm = nn.LayerNorm(width, settings.norm_eps)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        x = self.attention_norm(x + self.dropout(self.attention(x, x, visible)))
        return self.output_norm(x + self.dropout(self.contract(gelu(self.expand(x)))))


class Encoder(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.words = nn.Embedding(settings.vocabulary, settings.width)
        self.positions = nn.Embedding(settings.positions, settings.width)
        self.segments = nn.Embedding(2, settings.width)
        self.norm = nn.LayerNorm(settings.width, settings.norm_eps)
        self.dropout = nn.Dropout(settings.dropout)
        self.layers = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.encoder_layers))
        for table in (self.words, self.positions, self.segments):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, ids: Tensor, visible: Tensor) -> Tensor:
        """The memory (batch, length, width) of `ids`, of which the `visible` are not padding."""
        return self._states(ids, self.positions.weight[: ids.shape[1]], visible)

    def apart(self, ids: Tensor, positions: Tensor) -> Tensor:
        """The memory of `packed` sources (batch, rows, width), each piece encoded by itself."""
        rows = positions.flatten(0, 1)
        states = self._states(ids.flatten(0, 1), self.positions(rows), same_piece(rows))
        return states.view(len(ids), -1, states.shape[-1])

    def _states(self, ids: Tensor, positions: Tensor, visible: Tensor) -> Tensor:
        x = self.dropout(self.norm(self.words(ids) + self.segments.weight[0] + positions))
        for layer in self.layers:
            x = layer(x, visible)
        return x


class DenoiserLayer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.self_norm = nn.LayerNorm(width)
        self.self_attention = Attention(width, settings.heads, bias=False)
        self.cross_norm = nn.LayerNorm(width)
        self.cross_attention = Attention(width, settings.heads, bias=False)
        self.feed_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 8 * width)
        self.contract = nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, memory: Tensor | KeysValues, visible: Tensor | None) -> Tensor:
        normed = self.self_norm(x)
        x = x + self.dropout(self.self_attention(normed, normed, None))
        x = x + self.dropout(self.cross_attention(self.cross_norm(x), memory, visible))
        value, gate = self.expand(self.feed_norm(x)).chunk(2, dim=-1)
        return x + self.contract(self.dropout(value * gelu(gate)))


class Denoiser(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        width, latent, time = settings.width, settings.embedding_width, settings.time_width
        self.time = nn.Sequential(nn.Linear(time, 4 * time), nn.SiLU(), nn.Linear(4 * time, width))
        self.up = nn.Sequential(nn.Linear(latent, width), nn.Tanh(), nn.Linear(width, width))
        self.positions = nn.Embedding(settings.positions, width)
        self.norm = nn.LayerNorm(width, settings.norm_eps)
        self.dropout = nn.Dropout(settings.dropout)
        self.layers = nn.ModuleList(DenoiserLayer(settings) for _ in range(settings.decoder_layers))
        self.down = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, latent))

    def keys_values(self, memory: Tensor) -> list[KeysValues]:
        """What each layer needs of the memory, which no sampling step changes."""
        layers = cast("Sequence[DenoiserLayer]", self.layers)
        return [layer.cross_attention.keys_values(memory) for layer in layers]

    def forward(
        self,
        x_t: Tensor,
        t: Tensor,
        memories: Sequence[Tensor | KeysValues],
        visible: Tensor | None,
    ) -> Tensor:
        """The output for latents (rows, length, dim) at steps (rows,) or (1,); a memory a layer."""
        positions = self.positions.weight[: x_t.shape[1]]
        time = t.to(x_t.device, torch.float32) * (1000 / self.settings.diffusion_steps)
        clock = self.time(_sinusoid(time, self.settings.time_width).to(positions.dtype))
        x = self.dropout(self.norm(self.up(x_t.to(positions.dtype)) + positions + clock[:, None]))
        for layer, memory in zip(self.layers, memories, strict=True):
            x = layer(x, memory, visible)
        return full_precision(self.down(x))


def _sinusoid(time: Tensor, width: int) -> Tensor:
    half = width // 2
    frequencies = torch.exp(-math.log(10_000) * torch.arange(half, device=time.device) / half)
    angles = time[:, None] * frequencies
    return pad(torch.cat([angles.cos(), angles.sin()], dim=-1), (0, width % 2))
