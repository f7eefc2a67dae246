"""Noise levels. Within a block, each word is less noisy than the one after it."""

from __future__ import annotations

import numpy as np
import torch

from radi.diffusion.level import Level

LOG_SNR_RANGE = (-4.6, -1.4)
"""Below this range a latent says nothing about its word, and above it the word is plain."""
_HEAD_START = 1.0
"""In log SNR. Words that settle at the same moment can each assume that the other differs."""


def staggered(log_snr: np.ndarray, block: int) -> np.ndarray:
    """(..., block): the levels of a block's places, around each of `log_snr`."""
    offsets = _HEAD_START * ((block - 1) / 2 - np.arange(block))
    return (log_snr[..., None] + offsets).astype(np.float32)


def sampling_levels(steps: int, block: int, device: torch.device) -> list[Level]:
    """Noisiest first. Each holds a column (block, 1)."""
    log_snr = torch.from_numpy(staggered(np.linspace(*LOG_SNR_RANGE, steps), block))
    return [Level.from_snr(snr) for snr in log_snr.to(device).exp()[..., None]]
