"""A Transformers model for retrieval, and the devices that it runs on."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from radi.data.pretrained import load_with_tokenizer
from radi.errors import RadiError

_LONGEST_INPUT = 512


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
