"""The forward process."""

from __future__ import annotations

from torch import Tensor

from radi.diffusion.schedule import Level


def noised(x0: Tensor, level: Level, noise: Tensor) -> Tensor:
    """x_t = alpha x0 + sigma noise, for latents (..., dim) and standard normal noise."""
    return level.alpha * x0 + level.sigma * noise


def add_noise(x0: Tensor, noise: Tensor, alpha_squared: Tensor) -> Tensor:
    """x_t for rows (batch, length, dim), each with its own alpha^2 (batch,)."""
    alpha_squared = alpha_squared[:, None, None]
    alpha, sigma = alpha_squared.sqrt(), (1 - alpha_squared).sqrt()
    return noised(x0, Level(alpha.to(x0), sigma.to(x0)), noise)
