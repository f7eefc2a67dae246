"""LoRA (arXiv 2106.09685). Without peft, so that the shipped model needs no extra."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radi.models.acceleration import replace_modules

_SCALE = 2.0


class LoraLinear(nn.Module):
    """y = (weight + 2 up^T down) x + bias, of which only `up` and `down` are trained."""

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = linear.requires_grad_(False).weight, linear.bias
        bound = linear.in_features**-0.5
        self.down = nn.Parameter(torch.empty(rank, linear.in_features).uniform_(-bound, bound))
        self.up = nn.Parameter(torch.zeros(rank, linear.out_features))
        self._halved: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        weight, rows = self.weight.data, x.flatten(0, -2)
        if x.is_cpu and torch.is_autocast_enabled("cpu"):
            # Autocast keeps only its copies of trained weights, and a CPU is slow to make them.
            if self._halved is None:
                self._halved = weight.to(torch.get_autocast_dtype("cpu"))
            weight, rows = self._halved, rows.to(self._halved.dtype)
        change = _SCALE * F.linear(rows, self.down)
        y = F.linear(rows, weight, self.bias)
        return y.addmm_(change, self.up.to(y.dtype)).unflatten(0, x.shape[:-1])

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        linear = nn.Linear(self.down.shape[1], self.up.shape[1], device="meta")
        linear.weight = nn.Parameter(self.weight.addmm(self.up.T, self.down, alpha=_SCALE), False)
        linear.bias = None if self.bias is None else nn.Parameter(self.bias, False)
        return linear


def add_adapters(module: nn.Module, rank: int) -> None:
    replace_modules(module, nn.Linear, lambda linear: LoraLinear(linear, rank))


def merge_adapters(module: nn.Module) -> None:
    replace_modules(module, LoraLinear, LoraLinear.merged)
