"""Which timesteps training visits. All tensors here are on the CPU."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

_HISTORY = 10
_UNIFORM_SHARE = 0.001


class UniformTimesteps:
    """Every step is as likely as any other."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def probabilities(self) -> np.ndarray:
        return np.full(self.steps, 1 / self.steps)

    def draw(self, uniform: list[float]) -> tuple[Tensor, Tensor]:
        """A step t for each number in [0, 1], and the weight 1 / (T p_t) that unbiases its loss."""
        probabilities = self.probabilities()
        t = np.searchsorted(probabilities.cumsum()[:-1], uniform, side="right")
        return torch.from_numpy(t), torch.from_numpy(1 / (self.steps * probabilities[t]))

    def observe(self, t: Tensor, losses: Tensor) -> None:
        """Take note of the unweighted loss of each row, oldest first."""

    def state(self) -> dict[str, Tensor]:
        return {}

    def load_state(self, state: dict[str, Tensor]) -> None:
        """The reverse of `state`."""


class LossAwareTimesteps(UniformTimesteps):
    """p_t follows the root mean square of step t's last ten losses, once all steps have ten."""

    def __init__(self, steps: int) -> None:
        super().__init__(steps)
        self._losses = np.zeros((steps, _HISTORY))
        self._counts = np.zeros(steps, dtype=np.int64)

    def probabilities(self) -> np.ndarray:
        if self._counts.min() < _HISTORY or not self._losses.any():
            return super().probabilities()
        size = np.sqrt(np.square(self._losses).mean(axis=1))
        return (1 - _UNIFORM_SHARE) * size / size.sum() + _UNIFORM_SHARE / self.steps

    def observe(self, t: Tensor, losses: Tensor) -> None:
        for step, loss in zip(t.tolist(), losses.tolist(), strict=True):
            # One overflow in half precision would otherwise spoil every later draw.
            if math.isfinite(loss):
                self._losses[step, self._counts[step] % _HISTORY] = loss
                self._counts[step] += 1

    def state(self) -> dict[str, Tensor]:
        return {
            "timestep_losses": torch.from_numpy(self._losses.copy()),
            "timestep_counts": torch.from_numpy(self._counts.copy()),
        }

    def load_state(self, state: dict[str, Tensor]) -> None:
        self._losses[:] = state["timestep_losses"].cpu().numpy()
        self._counts[:] = state["timestep_counts"].cpu().numpy()
