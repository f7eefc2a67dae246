"""Noise that differs by position, as in AR-Diffusion (arXiv 2305.09515).

Each position has its own time, which falls from 1 (noise) to 0 (data) while a wave passes over it
from left to right. The wider the wave, the closer all positions are to one shared time.
"""

from __future__ import annotations

import torch
from torch import Tensor

from radi.diffusion.level import Level
from radi.diffusion.schedule import SqrtSchedule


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
    alpha_squared = schedule.alpha_squared.to(times.device)[steps][..., None]
    return Level(alpha_squared.sqrt().float(), (1 - alpha_squared).sqrt().float())
