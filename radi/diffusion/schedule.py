"""Noise levels and their schedules. Step 0 is next to the data, and the last is nearly pure noise.

In a wave, as in AR-Diffusion (arXiv 2305.09515), each position has its own time, which falls from
1 (noise) to 0 (data) from left to right. The wider the wave, the closer all are to one shared time.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor


class Level(NamedTuple):
    """x_t = alpha * x0 + sigma * noise. `step` is the index in a discrete schedule.

    `alpha` and `sigma` are numbers, or columns (length, 1) where the noise differs by position.
    """

    alpha: Any
    sigma: Any
    step: int = 0

    @property
    def snr(self) -> Any:
        return (self.alpha / self.sigma) ** 2

    @property
    def log_snr(self) -> Any:
        return self.snr.log() if isinstance(self.snr, Tensor) else math.log(self.snr)

    @classmethod
    def from_snr(cls, snr: float | Tensor) -> Level:
        return cls((snr / (1 + snr)) ** 0.5, (1 + snr) ** -0.5)


class SqrtSchedule:
    """beta_t = min(1 - f((t+1)/T) / f(t/T), 0.999), with f(u) = 1 - sqrt(u + 0.0001).

    `betas` and `alpha_squared`, the running product of 1 - beta, are (T,) float64 on the CPU.
    """

    def __init__(self, steps: int) -> None:
        self.steps = steps
        signal = 1 - np.sqrt(np.arange(steps + 1) / steps + 1e-4)
        # f reaches zero before u = 1, so only the last step may divide across it.
        betas = np.append(np.minimum(1 - signal[1:-1] / signal[:-2], 0.999), 0.999)
        self.betas = torch.from_numpy(betas)
        self._products = np.cumprod(1 - betas)
        self.alpha_squared = torch.from_numpy(self._products)
        self._copies: dict[torch.device, Tensor] = {}

    def alpha_squared_at(self, steps: Tensor) -> Tensor:
        """From a copy on the device of `steps`: each new copy would wait for all its work."""
        if steps.device not in self._copies:
            self._copies[steps.device] = self.alpha_squared.to(steps.device)
        return self._copies[steps.device][steps]

    def level(self, step: int) -> Level:
        alpha_squared = float(self._products[step])
        return Level(alpha_squared**0.5, (1 - alpha_squared) ** 0.5, step)

    def levels(self, count: int, first: float = 1.0, last: float = 0.0) -> list[Level]:
        """`count` evenly spaced levels from the time `first` to `last`; one alone is the first."""
        if not 1 <= count <= self.steps:
            raise ValueError(f"a schedule of {self.steps} steps has no {count} levels")
        steps = np.linspace(first * (self.steps - 1), last * (self.steps - 1), count)
        return [self.level(round(step)) for step in steps.tolist()]


def wave_times(length: int, steps: int, width: int) -> Tensor:
    """t[n, i] = clip(1 + (i - n * speed) / width, 0, 1), as (steps + 1, length).

    The speed, (length - 1 + width) / steps, makes the first row all 1 and the last all 0.
    """
    # In integers, so that a time is exactly 0 or 1 where it should be.
    front = torch.arange(steps + 1)[:, None] * (length - 1 + width)
    return (((torch.arange(length) + width) * steps - front) / (width * steps)).clamp(0, 1)


def level_at(schedule: SqrtSchedule, times: Tensor) -> Level:
    """The level of each of `times` (...), as columns (..., 1)."""
    steps = (times * (schedule.steps - 1)).round().long()
    alpha_squared = schedule.alpha_squared_at(steps)[..., None]
    return Level(alpha_squared.sqrt().float(), (1 - alpha_squared).sqrt().float())
