"""One side of a dual encoder: texts to vectors, pooled as the model was trained.

Not through sentence-transformers, which cannot encode with DPR's classes, and whose vectors differ
from those of stored indexes where a model's files ask for lower case or for over 512 tokens.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from radi.data.pretrained import load_with_tokenizer
from radi.errors import RadiError
from radi.retrieval.dense.layout import read_layout, read_settings

_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}
_LONGEST_INPUT = 512


class Inputs(NamedTuple):
    """Texts to tensors. It holds no weights, so that loader processes can take a copy."""

    tokenizer: Any
    prefix: str
    limit: int

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        prefixed = [self.prefix + text for text in texts]
        return self.tokenizer(prefixed, truncation=True, max_length=self.limit)["input_ids"]

    def padded(self, rows: list[list[int]]) -> tuple[Tensor, Tensor]:
        """The ids, and a mask that is false for padding."""
        lengths = list(map(len, rows))
        padding = [self.tokenizer.pad_token_id or 0] * max(lengths)
        ids = torch.tensor([row + padding[len(row) :] for row in rows])
        return ids, torch.arange(len(padding)) < torch.tensor(lengths)[:, None]


class Encoder(nn.Module):
    def __init__(
        self, folder: Path, pooling: str, prefix: str = "", precision: str = "fp32"
    ) -> None:
        super().__init__()
        self.layout = read_layout(folder)
        self.pooling = pooling
        class_name = self.layout.dpr_class or "AutoModel"
        if read_settings(folder / "config.json").get("model_type") == "t5":
            class_name = "T5EncoderModel"
        self.network, self.tokenizer = load_pretrained(folder, class_name)
        longest = self.tokenizer.model_max_length
        limit = min(self.layout.max_length or longest, longest)
        self.inputs = Inputs(self.tokenizer, prefix, limit)
        self.projections = nn.ModuleList(map(_projection, self.layout.projections))
        self.eval()
        if precision == "bf16":
            self.network.to(torch.bfloat16)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Vectors (texts, dimension), whose inner products are the model's similarities."""
        output = self.network(input_ids=ids, attention_mask=mask.long())
        if self.layout.dpr_class:
            vectors = output.pooler_output.float()
        else:
            vectors = _pool(output.last_hidden_state.float(), mask, self.pooling)
        for projection in self.projections:
            vectors = projection(vectors)
        return nn.functional.normalize(vectors, dim=-1) if self.layout.normalise else vectors

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """The vectors of many texts, in batches of similar length."""
        rows, device = self.inputs.token_ids(texts), self.network.device
        batches = list(_by_padded_length(rows, _BATCH_TOKENS[device.type]))
        padded = (self.inputs.padded([rows[at] for at in batch]) for batch in batches)
        vectors = torch.cat([self(ids.to(device), mask.to(device)) for ids, mask in padded])
        return vectors.cpu().numpy()[np.argsort(np.concatenate(batches))]


def _pool(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    if pooling == "cls":
        return states[:, 0]
    if pooling == "last":
        return states[torch.arange(len(states), device=states.device), mask.sum(dim=1) - 1]
    if pooling == "max":
        return states.masked_fill(~mask[..., None], -torch.inf).amax(dim=1)
    return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def _projection(folder: Path) -> nn.Module:
    """A `Dense` module of Sentence Transformers."""
    settings = read_settings(folder / "config.json")
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ("Identity", "Tanh", "ReLU", "GELU"):
        raise RadiError(f"{folder}: radi lacks the activation {activation}; choose another encoder")
    layer = nn.Sequential()
    shape = (settings["in_features"], settings["out_features"])
    layer.add_module("linear", nn.Linear(*shape, bias=settings.get("bias", True)))
    layer.add_module("activation", getattr(nn, activation)())
    if (folder / "model.safetensors").exists():
        layer.load_state_dict(load_file(folder / "model.safetensors"))
    else:
        layer.load_state_dict(torch.load(folder / "pytorch_model.bin", "cpu", weights_only=True))
    return layer


def _by_padded_length(rows: list[list[int]], batch_tokens: int) -> Iterator[list[int]]:
    """Longest first, so that a batch's first row sets its width."""
    waiting = sorted(range(len(rows)), key=lambda at: -len(rows[at]))
    while waiting:
        size = max(batch_tokens // max(len(rows[waiting[0]]), 1), 1)
        yield waiting[:size]
        del waiting[:size]


def load_pretrained(folder: Path, class_name: str, **options: Any) -> tuple[Any, Any]:
    """The network, in float32 and evaluation mode, and its tokenizer."""
    network, tokenizer = load_with_tokenizer(
        folder, folder, class_name, dtype=torch.float32, **options
    )
    positions = getattr(network.config, "max_position_embeddings", _LONGEST_INPUT)
    tokenizer.model_max_length = min(tokenizer.model_max_length, positions, _LONGEST_INPUT)
    tokenizer.padding_side = "right"
    return network, tokenizer
