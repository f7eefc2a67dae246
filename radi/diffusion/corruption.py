"""The forward process."""

from __future__ import annotations

from torch import Tensor

from radi.diffusion.schedule import Level


def noised(x0: Tensor, level: Level, noise: Tensor) -> Tensor:
    """x_t = alpha x0 + sigma noise, for latents (..., dim) and standard normal noise."""
    return level.alpha * x0 + level.sigma * noise
