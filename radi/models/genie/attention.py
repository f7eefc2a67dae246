"""Multi-head attention whose keys and values can be kept and shared."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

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
