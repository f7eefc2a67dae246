"""The transformer that reads noisy latents, the time and the encoded source."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from radi.diffusion.rounding import full_precision
from radi.models.genie.attention import Attention, KeysValues
from radi.models.genie.settings import Settings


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
