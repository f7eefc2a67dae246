"""Reverse processes. A step takes its coefficients from the two levels that it joins, so any
subset of a schedule is a correctly respaced schedule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from radi.diffusion.corruption import noised
from radi.diffusion.schedule import Level

State = TypeVar("State")


def ddim_step(x_t: Tensor, x0: Tensor, start: Level, end: Level) -> Tensor:
    """x_end = alpha_end x0 + sigma_end (x_t - alpha_start x0) / sigma_start (arXiv 2010.02502).

    Latents and `x0` are (batch, length, dim).
    """
    kept = end.sigma / start.sigma
    return kept * x_t + (end.alpha - kept * start.alpha) * x0


def extrapolated(
    x0: Tensor, earlier_x0: Tensor, earlier: Level, start: Level, end: Level
) -> Tensor:
    """The estimate expected halfway to `end`, in log SNR.

    A DDIM step with it is a step of DPM-Solver++(2M), arXiv 2211.01095.
    """
    ahead = (end.log_snr - start.log_snr) / (2 * (start.log_snr - earlier.log_snr))
    return x0 + ahead * (x0 - earlier_x0)


def transition_variance(start: Level, end: Level) -> float:
    """The variance of q(x_start | x_end): beta_t, when the levels are neighbours."""
    return start.sigma**2 - (start.alpha / end.alpha * end.sigma) ** 2


def posterior_variance(start: Level, end: Level) -> float:
    """The variance of q(x_end | x_start, x0)."""
    return transition_variance(start, end) * (end.sigma / start.sigma) ** 2


def neighbour_beta_variance(start: Level, end: Level) -> float:
    """beta_t between neighbouring steps, and the posterior variance across skipped ones.

    A long jump's beta can be many times all the noise that belongs at `end`.
    """
    neighbours = start.step - end.step == 1
    return (transition_variance if neighbours else posterior_variance)(start, end)


def posterior_mean(x_t: Tensor, x0: Tensor, start: Level, end: Level) -> Tensor:
    """The mean of q(x_s | x_t, x0), for t = `start` and s = `end` (arXiv 2107.00630):

    (alpha_t / alpha_s) (sigma_s / sigma_t)^2 x_t + alpha_s var(x_t | x_s) / sigma_t^2 x0
    """
    of_latent = start.alpha / end.alpha * (end.sigma / start.sigma) ** 2
    of_data = end.alpha * transition_variance(start, end) / start.sigma**2
    return of_latent * x_t + of_data * x0


def sample(
    estimate: Callable[[Tensor, Level, State], tuple[Tensor, State]],
    x_t: Tensor,
    state: State,
    levels: Sequence[Level],
    noise: RowNoise,
    *,
    sampler: str,
    temperature: float = 1.0,
    variance: Callable[[Level, Level], float] = posterior_variance,
) -> tuple[Tensor, State]:
    """Call `estimate` once at each level, noisiest first, and return its last answer.

    `temperature` scales the noise that a step adds; at 1, `ancestral` is the exact reverse process.
    `fresh-noise` draws x_end from q(x_end | x0) alone, so that it can let an early error go. Its x0
    is a moving average, or two positions would take up and drop the same word in turn.
    """
    before: tuple[Tensor, Level] | None = None
    for start, end in pairwise(levels):
        x0, state = estimate(x_t, start, state)
        if sampler == "ddim":
            x_t = ddim_step(x_t, x0, start, end)
        elif sampler == "dpm-solver++":
            x_t = ddim_step(
                x_t, extrapolated(x0, *before, start, end) if before else x0, start, end
            )
            before = x0, start
        elif sampler == "ancestral":
            x_t = posterior_mean(x_t, x0, start, end)
            if temperature:
                x_t = x_t + temperature * variance(start, end) ** 0.5 * noise.like(x_t)
        elif sampler == "fresh-noise":
            x0 = (x0 + before[0]) / 2 if before else x0
            x_t, before = noised(x0, end, temperature * noise.like(x_t)), (x0, start)
        else:
            raise ValueError(f"unknown sampler {sampler!r}")
    return estimate(x_t, levels[-1], state)


class RowNoise:
    """Each row's draws depend on its own seed alone: not on batch, padding or device."""

    def __init__(self, seeds: Sequence[int], scales: Sequence[float] | None = None) -> None:
        self._seeds, self._scales = seeds, scales or [1.0] * len(seeds)
        self._draws = 0

    def draw(self, length: int, dim: int) -> Tensor:
        """The next (rows, length, dim) normal draw, times each row's scale, on the CPU."""
        self._draws += 1
        noise = np.zeros((len(self._seeds), length, dim), dtype=np.float32)
        for row, seed, scale in zip(noise, self._seeds, self._scales, strict=True):
            if scale:
                rng = np.random.default_rng([seed, self._draws])
                row += scale * rng.standard_normal(row.shape, dtype=np.float32)
        return torch.from_numpy(noise)

    def like(self, latents: Tensor) -> Tensor:
        noise = self.draw(*latents.shape[1:])
        # From pinned memory, the host need not wait for the GPU.
        return (noise.pin_memory() if latents.is_cuda else noise).to(latents, non_blocking=True)
