"""A cross-encoder, which reads a query and a passage together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from radi.errors import RadiError

_PAIRS_AT_ONCE = 16


class Reranker(nn.Module):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__()
        if network.config.num_labels > 2:
            name = network.name_or_path
            raise RadiError(f"{name} has over two labels; name a reranking cross-encoder")
        self.network, self.tokenizer = network, tokenizer

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """The log-odds that each pair's text is relevant."""
        logits = self.network(**inputs).logits.float()
        return (logits.diff() if logits.shape[1] == 2 else logits)[:, 0]

    @torch.inference_mode()
    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        scores = np.zeros(len(texts), np.float32)
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        for start in range(0, len(texts), _PAIRS_AT_ONCE):
            chosen = by_length[start : start + _PAIRS_AT_ONCE]
            inputs = pairs(self.tokenizer, [query] * len(chosen), [texts[at] for at in chosen])
            scores[chosen] = self(inputs.to(self.network.device)).cpu().numpy()
        return scores


def pairs(tokenizer: Any, queries: list[str], texts: list[str]) -> Any:
    return tokenizer(queries, texts, padding=True, truncation=True, return_tensors="pt")
