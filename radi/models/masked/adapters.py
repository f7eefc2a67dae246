"""PEFT's LoRA adapters on a backbone's linear layers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from radi.errors import RadiError, import_extra


def add_adapters(network: Any, rank: int, alpha: float) -> None:
    """Only the adapters are left trainable. They stay in float32 beside weights in bf16."""
    peft = import_extra("peft", "lora")
    inside = set(network.base_model.modules())
    layers = [n for n, m in network.named_modules() if isinstance(m, nn.Linear) and m in inside]
    peft.inject_adapter_in_model(
        peft.LoraConfig(r=rank, lora_alpha=alpha, target_modules=layers), network
    )
    for name, weight in network.named_parameters():
        weight.requires_grad_(is_adapter(name))
        if is_adapter(name):
            weight.data = weight.data.float()


def load_adapters(network: Any, weights: Mapping[str, Tensor], name: str) -> None:
    shapes = {name: w.shape for name, w in network.named_parameters() if is_adapter(name)}
    if shapes != {name: weight.shape for name, weight in weights.items()}:
        raise RadiError(f"{name}: the adapters do not fit this backbone; is it the one they tuned?")
    network.load_state_dict(weights, strict=False)


def merge_adapters(network: Any) -> None:
    adapted = import_extra("peft", "lora").tuners.lora.LoraLayer
    for layer in network.modules():
        if isinstance(layer, adapted):
            layer.merge()


def is_adapter(name: str) -> bool:
    return ".lora_" in name
