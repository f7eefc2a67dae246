"""The source encoder: BERT without its pooler.

It is defined here so that stored models neither change with transformers nor wait for its import.
"""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn.functional import gelu

from radi.models.genie.attention import Attention
from radi.models.genie.settings import Settings
from radi.models.source import same_piece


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
