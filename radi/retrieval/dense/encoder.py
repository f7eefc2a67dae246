"""One side of a dual encoder: texts to vectors, pooled as the model was trained."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from radi.data.pretrained import load_with_tokenizer
from radi.errors import RadiError
from radi.retrieval.dense.layout import read_layout, read_settings

_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}
_LONGEST_INPUT = 512


class Encoder(nn.Module):
    def __init__(
        self, folder: Path, pooling: str, prefix: str = "", precision: str = "fp32"
    ) -> None:
        super().__init__()
        self.layout = read_layout(folder)
        self.pooling, self.prefix = pooling, prefix
        class_name = self.layout.dpr_class or "AutoModel"
        if read_settings(folder / "config.json").get("model_type") == "t5":
            class_name = "T5EncoderModel"
        self.network, self.tokenizer = load_pretrained(folder, class_name)
        self.projections = nn.ModuleList(map(_projection, self.layout.projections))
        self.eval()
        if precision == "bf16":
            self.network.to(torch.bfloat16)

    def forward(self, texts: Sequence[str]) -> Tensor:
        """Vectors (texts, dimension), whose inner products are the model's similarities."""
        return self._embed(self._tokenize(texts))

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """The same vectors for many texts, in batches of equal length that need no padding."""
        token_ids = self._tokenize(texts)
        batches = list(_equal_lengths(token_ids, _BATCH_TOKENS[self.network.device.type]))
        parts = [self._embed([token_ids[at] for at in batch]).cpu().numpy() for batch in batches]
        return np.concatenate(parts)[np.argsort(np.concatenate(batches))]

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        longest = self.tokenizer.model_max_length
        limit = min(self.layout.max_length or longest, longest)
        prefixed = [self.prefix + text for text in texts]
        return self.tokenizer(prefixed, truncation=True, max_length=limit)["input_ids"]

    def _embed(self, token_ids: list[list[int]]) -> Tensor:
        width, device = max(map(len, token_ids)), self.network.device
        padding = [self.tokenizer.pad_token_id or 0] * width
        ids = torch.tensor([row + padding[len(row) :] for row in token_ids], device=device)
        lengths = torch.tensor([len(row) for row in token_ids], device=device)
        mask = torch.arange(width, device=device) < lengths[:, None]
        output = self.network(input_ids=ids, attention_mask=mask.long())
        if self.layout.dpr_class:
            vectors = output.pooler_output.float()
        else:
            vectors = _pool(output.last_hidden_state.float(), mask, self.pooling)
        for projection in self.projections:
            vectors = projection(vectors)
        return nn.functional.normalize(vectors, dim=-1) if self.layout.normalise else vectors


def _pool(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    if pooling == "cls":
        return states[:, 0]
    if pooling == "last":
        return states[torch.arange(len(states)), mask.sum(dim=1) - 1]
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


def _equal_lengths(token_ids: list[list[int]], batch_tokens: int) -> Iterator[list[int]]:
    by_length = sorted(range(len(token_ids)), key=lambda at: len(token_ids[at]))
    for length, group in groupby(by_length, key=lambda at: len(token_ids[at])):
        members, size = list(group), max(batch_tokens // max(length, 1), 1)
        yield from (members[start : start + size] for start in range(0, len(members), size))


def load_pretrained(folder: Path, class_name: str) -> tuple[Any, Any]:
    """The network, in float32 and evaluation mode, and its tokenizer."""
    network, tokenizer = load_with_tokenizer(folder, folder, class_name, dtype=torch.float32)
    positions = getattr(network.config, "max_position_embeddings", _LONGEST_INPUT)
    tokenizer.model_max_length = min(tokenizer.model_max_length, positions, _LONGEST_INPUT)
    tokenizer.padding_side = "right"
    return network, tokenizer


def available_devices(count: int | None) -> list[torch.device]:
    """`count` devices, or else every GPU. Without a GPU, devices are CPU workers."""
    gpus = torch.cuda.device_count()
    if not gpus:
        return [torch.device("cpu")] * (count or 1)
    if count and count > gpus:
        raise RadiError(f"retrieval.devices is {count}, but this machine has {gpus} GPUs")
    return [torch.device("cuda", number) for number in range(count or gpus)]


def local_device() -> torch.device:
    """The GPU that this process already uses, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")
