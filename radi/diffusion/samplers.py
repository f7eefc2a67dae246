"""The reverse process. A step takes its coefficients from the two levels that it joins, so any
subset of a schedule is a correctly respaced schedule. Latents are (rows, positions, dim)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from radi.diffusion.corruption import noised
from radi.diffusion.schedule import Level
from radi.registry import Configured


def sample(
    estimate: Callable[[Tensor, Level], Tensor],
    x_t: Tensor,
    levels: Sequence[Level],
    sampler: Sampler,
    noise: RowNoise,
) -> Tensor:
    """Call `estimate` for x0 once at each level, noisiest first, and return its last answer."""
    for start, end in pairwise(levels):
        drawn = noise.ahead(x_t) if sampler.stochastic else partial(torch.zeros_like, x_t)
        x0 = estimate(x_t, start)
        x_t = sampler.step(x_t, x0, start, end, drawn())
    return estimate(x_t, levels[-1])


class Sampler(Configured):
    """An instance serves one reverse process, so it may remember its earlier steps."""

    stochastic = True
    """Whether `step` needs noise."""

    def step(self, x_t: Tensor, x0: Tensor, start: Level, end: Level, noise: Tensor) -> Tensor:
        """The latents at `end`, from those at `start` and the model's estimate of the data.

        `noise` is standard normal, times each row's temperature.
        """
        raise NotImplementedError


class Ancestral(Sampler):
    """A draw from q(x_end | x_start, x0), as in DDPM (arXiv 2006.11239)."""

    def step(self, x_t: Tensor, x0: Tensor, start: Level, end: Level, noise: Tensor) -> Tensor:
        return posterior_mean(x_t, x0, start, end) + reverse_variance(start, end) ** 0.5 * noise


class DDIM(Sampler):
    """x_end = alpha_end x0 + sigma_end (x_t - alpha_start x0) / sigma_start (arXiv 2010.02502)."""

    stochastic = False

    def step(self, x_t: Tensor, x0: Tensor, start: Level, end: Level, noise: Tensor) -> Tensor:
        kept = end.sigma / start.sigma
        return kept * x_t + (end.alpha - kept * start.alpha) * x0


class DPMSolver(DDIM):
    """DPM-Solver++(2M), arXiv 2211.01095: DDIM with the x0 expected halfway to `end` in log SNR."""

    _earlier: tuple[Tensor, Level] | None = None

    def step(self, x_t: Tensor, x0: Tensor, start: Level, end: Level, noise: Tensor) -> Tensor:
        earlier_x0, earlier = self._earlier or (x0, start)
        self._earlier = x0, start
        come, to_go = start.log_snr - earlier.log_snr, end.log_snr - start.log_snr
        # A position whose time has only now begun to move takes a first-order step.
        ahead = (come != 0) * to_go / (2 * come + (come == 0))
        return super().step(x_t, x0 + ahead * (x0 - earlier_x0), start, end, noise)


class FreshNoise(Sampler):
    """A draw from q(x_end | x0) alone, which can let an early error go."""

    def step(self, x_t: Tensor, x0: Tensor, start: Level, end: Level, noise: Tensor) -> Tensor:
        return noised(x0, end, noise)


def transition_variance(start: Level, end: Level) -> float:
    """The variance of q(x_start | x_end): beta_t, when the levels are neighbours."""
    return start.sigma**2 - (start.alpha / end.alpha * end.sigma) ** 2


def posterior_variance(start: Level, end: Level) -> float:
    """The variance of q(x_end | x_start, x0)."""
    return transition_variance(start, end) * (end.sigma / start.sigma) ** 2


def reverse_variance(start: Level, end: Level) -> float:
    """beta_t between neighbouring steps, as in GENIE, and the posterior variance across others.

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
        return _moved(self.draw(*latents.shape[1:]), latents)

    def ahead(self, latents: Tensor) -> Callable[[], Tensor]:
        """`like`, for later. For a GPU, a thread draws it while this one launches the network.

        A GPU's own generator would give other noise, and so other sentences, than a CPU.
        """
        if not latents.is_cuda:
            return partial(self.like, latents)
        drawer = ThreadPoolExecutor(1)
        drawing = drawer.submit(self.draw, *latents.shape[1:])
        drawer.shutdown(wait=False)
        return lambda: _moved(drawing.result(), latents)


def _moved(noise: Tensor, latents: Tensor) -> Tensor:
    # From pinned memory, the host need not wait for the GPU.
    return (noise.pin_memory() if latents.is_cuda else noise).to(latents, non_blocking=True)
