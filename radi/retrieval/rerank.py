"""A cross-encoder, which reads a query and a passage together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from radi.errors import RadiError

_PAIRS_ON_A_CPU, _PAIRS_ON_A_GPU, _QUERIES_ON_A_GPU = 16, 256, 64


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

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        return self._score_pairs([query] * len(texts), texts)

    def score_each(
        self, queries: Sequence[str], texts: Sequence[Sequence[str]]
    ) -> Iterator[np.ndarray]:
        """The scores of each query's texts. One query has too few pairs to keep a GPU busy."""
        together = _QUERIES_ON_A_GPU if self._on_a_gpu else 1
        for start in range(0, len(queries), together):
            lists = texts[start : start + together]
            asked = [queries[start + at] for at, own in enumerate(lists) for _ in own]
            scores = self._score_pairs(asked, [*chain(*lists)])
            yield from np.split(scores, np.cumsum([*map(len, lists)])[:-1])

    @property
    def _on_a_gpu(self) -> bool:
        return self.network.device.type == "cuda"

    @torch.inference_mode()
    def _score_pairs(self, queries: Sequence[str], texts: Sequence[str]) -> np.ndarray:
        scores = np.zeros(len(texts), np.float32)
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        size = _PAIRS_ON_A_GPU if self._on_a_gpu else _PAIRS_ON_A_CPU
        for start in range(0, len(texts), size):
            chosen = by_length[start : start + size]
            inputs = pairs(self.tokenizer, [queries[i] for i in chosen], [texts[i] for i in chosen])
            scores[chosen] = self(inputs.to(self.network.device)).cpu().numpy()
        return scores


def pairs(tokenizer: Any, queries: list[str], texts: list[str]) -> Any:
    return tokenizer(queries, texts, padding=True, truncation=True, return_tensors="pt")
