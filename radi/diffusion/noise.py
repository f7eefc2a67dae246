"""Gaussian noise that belongs to a row, not to its batch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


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
