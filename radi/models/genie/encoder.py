"""The source encoder: BERT without its pooler.

It is defined here so that stored models neither change with transformers nor wait for its import.
"""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn.functional import gelu

from radi.models.genie.attention import Attention
from radi.models.genie.settings import Settings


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
        x = self.words(ids) + self.segments.weight[0] + self.positions.weight[: ids.shape[1]]
        x = self.dropout(self.norm(x))
        for layer in self.layers:
            x = layer(x, visible)
        return x
