"""Noise levels and their schedules. Time 0 is the data, and time 1 is nearly pure noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from radi.errors import RadiError
from radi.registry import Configured

_LARGEST_BETA = 0.999


class Level(NamedTuple):
    """x_t = alpha * x0 + sigma * noise, at a `time` that is `step` of a discrete schedule.

    `alpha`, `sigma` and `time` are numbers, or columns (..., 1) where they differ by position.
    """

    alpha: Any
    sigma: Any
    step: int = 0
    time: Any = None

    @property
    def snr(self) -> Any:
        return (self.alpha / self.sigma) ** 2

    @property
    def log_snr(self) -> Any:
        return self.snr.log() if isinstance(self.snr, Tensor) else math.log(self.snr)

    @classmethod
    def from_snr(cls, snr: float | Tensor) -> Level:
        return cls((snr / (1 + snr)) ** 0.5, (1 + snr) ** -0.5)


class Schedule(Configured):
    def alpha_squared(self, time: Tensor) -> Tensor:
        """The signal's share of the variance at times in [0, 1]. It falls from 1 toward 0."""
        raise NotImplementedError


class Sqrt(Schedule):
    """1 - sqrt(t + 0.0001), from Diffusion-LM (arXiv 2205.14217)."""

    def alpha_squared(self, time: Tensor) -> Tensor:
        return 1 - (time + 1e-4).sqrt()


class Cosine(Schedule):
    """cos^2(pi / 2 (t + 0.008) / 1.008), from arXiv 2102.09672."""

    def alpha_squared(self, time: Tensor) -> Tensor:
        return (math.pi / 2 * (time + 0.008) / 1.008).cos() ** 2


class Linear(Schedule):
    """DDPM's linear betas in continuous time: exp(-0.1 t - 9.95 t^2), from arXiv 2011.13456."""

    def alpha_squared(self, time: Tensor) -> Tensor:
        return (-0.1 * time - 9.95 * time**2).exp()


@dataclass
class DiscreteSchedule:
    """beta_t = min(1 - f((t + 1) / T) / f(t / T), 0.999), for a schedule's f and T `steps`.

    `betas` and `alpha_squared`, the running product of 1 - beta, are (T,) float64 on the CPU.
    """

    schedule: Schedule
    steps: int

    def __post_init__(self) -> None:
        with torch.device("cpu"):
            times = torch.arange(self.steps, dtype=torch.float64) / self.steps
            signal = np.asarray(self.schedule.alpha_squared(times), dtype=np.float64)
        if signal.shape != times.shape or not (signal[-1] > 0 and (np.diff(signal) < 0).all()):
            raise RadiError(
                f"the schedule '{self.schedule.name}' must give an alpha_squared for each time, "
                "which falls all the way and stays above 0 before time 1"
            )
        # f may reach zero before time 1, so the last step does not divide across it.
        betas = np.append(np.minimum(1 - signal[1:] / signal[:-1], _LARGEST_BETA), _LARGEST_BETA)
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
        return Level(alpha_squared**0.5, (1 - alpha_squared) ** 0.5, step, step / (self.steps - 1))

    def level_at(self, times: Tensor) -> Level:
        """The level of each of `times` (...), as columns (..., 1)."""
        alpha_squared = self.alpha_squared_at((times * (self.steps - 1)).round().long())[..., None]
        alpha, sigma = alpha_squared.sqrt().float(), (1 - alpha_squared).sqrt().float()
        return Level(alpha, sigma, time=times[..., None])

    def levels(self, count: int, first: float = 1.0, last: float = 0.0) -> list[Level]:
        """`count` evenly spaced levels from the time `first` to `last`; one alone is the first.

        Where there are fewer steps between the two, each is a level once.
        """
        steps = np.linspace(first * (self.steps - 1), last * (self.steps - 1), count)
        return [self.level(step) for step in dict.fromkeys(map(round, steps.tolist()))]
