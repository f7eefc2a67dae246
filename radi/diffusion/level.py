"""Noise levels. Data sits at sigma = 0, and sampling runs from high sigma to low."""

import math
from typing import Any, NamedTuple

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
    def from_snr(cls, snr: float | Tensor) -> "Level":
        return cls((snr / (1 + snr)) ** 0.5, (1 + snr) ** -0.5)


def add_noise(x0: Tensor, noise: Tensor, alpha_squared: Tensor) -> Tensor:
    """x_t for rows (batch, length, dim), each with its own alpha^2 (batch,)."""
    alpha_squared = alpha_squared[:, None, None]
    alpha, sigma = alpha_squared.sqrt(), (1 - alpha_squared).sqrt()
    return alpha.to(x0) * x0 + sigma.to(x0) * noise
