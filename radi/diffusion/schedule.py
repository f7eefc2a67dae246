"""Discrete noise schedules. Step 0 is next to the data, and the last step is nearly pure noise."""

from __future__ import annotations

import numpy as np
import torch

from radi.diffusion.level import Level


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
        self.alpha_squared = torch.from_numpy(np.cumprod(1 - betas))

    def level(self, step: int) -> Level:
        alpha_squared = self.alpha_squared[step].item()
        return Level(alpha_squared**0.5, (1 - alpha_squared) ** 0.5, step)

    def levels(self, count: int) -> list[Level]:
        """`count` evenly spaced levels from the last step to step 0; one alone is the last."""
        if not 1 <= count <= self.steps:
            raise ValueError(f"a schedule of {self.steps} steps has no {count} levels")
        return [self.level(round(step)) for step in np.linspace(self.steps - 1, 0, count).tolist()]
