"""AdamW, its schedule and the averaged weights, with state that any set of devices can load."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor, distribute_tensor

from radi.config.training import TrainConfig


def rate_factor(train: TrainConfig, step: int) -> float:
    """The share of the peak rate at step 1, 2, ...: linear warm-up, a plateau, linear decay."""
    rising = step / max(train.warmup_steps, 1)
    decay_steps = train.decay_share * (train.steps - train.warmup_steps)
    falling = (train.steps - step + 1) / max(decay_steps, 1)
    return min(rising, 1.0, falling)


def adamw(model: nn.Module, train: TrainConfig, fused: bool) -> torch.optim.AdamW:
    weights = list(model.parameters())
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": train.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    betas = (0.9, train.adam_beta2)
    # With `fused=False`, torch would not use its foreach kernels either.
    return torch.optim.AdamW(
        groups, train.learning_rate, betas, train.adam_eps, fused=fused or None
    )


def optimiser_state(
    optimiser: torch.optim.Optimizer, model: nn.Module, kept: bool
) -> dict[str, dict[str, Tensor]]:
    return {
        name: whole(optimiser.state[weight], kept)
        for name, weight in model.named_parameters()
        if weight in optimiser.state
    }


def load_optimiser_state(
    optimiser: torch.optim.Optimizer, model: nn.Module, saved: Mapping[str, Mapping[str, Tensor]]
) -> None:
    names = {weight: name for name, weight in model.named_parameters()}
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    state = {
        index: {
            key: value.clone() if key == "step" else _placed_like(weight, value)
            for key, value in saved[names[weight]].items()
        }
        for index, weight in enumerate(weights)
        if names[weight] in saved
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


class AveragedWeights:
    """An exponential moving average, whose decay ramps up so that the first weights soon fade."""

    def __init__(self, model: nn.Module, decay: float, saved: Mapping[str, Tensor] | None) -> None:
        self._decay = decay
        self._weights = {
            name: w for name, w in model.named_parameters() if w.requires_grad and decay
        }
        self.averages = {
            name: _placed_like(weight, saved[name]) if saved else weight.detach().clone()
            for name, weight in self._weights.items()
        }

    @torch.no_grad()
    def update(self, step: int) -> None:
        decay = min(self._decay, (1 + step) / (10 + step))
        if self.averages:
            torch._foreach_lerp_([*self.averages.values()], [*self._weights.values()], 1 - decay)

    @contextmanager
    def swapped_in(self) -> Iterator[None]:
        """The model has the averages meanwhile, at the cost of one tensor's memory."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for name, weight in self._weights.items():
            held = weight.clone()
            weight.copy_(self.averages[name])
            self.averages[name].copy_(held)


def unsharded(value: Tensor) -> Tensor:
    """Under FSDP, all ranks must call this together."""
    return value.full_tensor() if isinstance(value, DTensor) else value


def whole(tensors: Mapping[str, Tensor], kept: bool = True) -> dict[str, Tensor]:
    """Unsharded tensors on the CPU. A rank on which they are not `kept` only lends its shards."""
    gathered = ((name, unsharded(value)) for name, value in tensors.items())
    return {name: value.detach().cpu() for name, value in gathered if kept}


def _placed_like(weight: Tensor, value: Tensor) -> Tensor:
    value = value.to(weight.device, copy=True)
    if isinstance(weight, DTensor):
        return distribute_tensor(value, weight.device_mesh, weight.placements)
    return value
