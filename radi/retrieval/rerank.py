"""A cross-encoder, which reads a query and a passage together."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from radi.errors import RadiError
from radi.retrieval.dense.encoder import load_pretrained
from radi.runs.devices import local_device

_PAIRS_AT_ONCE = 64


class Reranker:
    def __init__(self, folder: Path) -> None:
        network, self._tokenizer = load_pretrained(folder, "AutoModelForSequenceClassification")
        if network.config.num_labels > 2:
            raise RadiError(f"{folder} has over two labels; name a reranking cross-encoder")
        self._network = network.to(local_device())

    @torch.inference_mode()
    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        """The log-odds that each text is relevant."""
        scores: list[float] = []
        for start in range(0, len(texts), _PAIRS_AT_ONCE):
            batch = list(texts[start : start + _PAIRS_AT_ONCE])
            inputs = self._tokenizer(
                [query] * len(batch), batch, padding=True, truncation=True, return_tensors="pt"
            )
            logits = self._network(**inputs.to(self._network.device)).logits
            scores += (logits.diff() if logits.shape[1] == 2 else logits)[:, 0].tolist()
        return np.array(scores, np.float32)
