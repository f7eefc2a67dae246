"""The forward process, for training and for a draft that is to be edited."""

from __future__ import annotations

from torch import Tensor

from radi.diffusion.schedule import Level


def noised(x0: Tensor, level: Level, noise: Tensor) -> Tensor:
    """x_t = alpha x0 + sigma noise, for latents (..., dim) and standard normal noise."""
    return level.alpha * x0 + level.sigma * noise


def level_of_rows(alpha_squared: Tensor, like: Tensor) -> Level:
    """For latents (rows, positions, dim), each row with its own alpha^2 (rows,)."""
    alpha_squared = alpha_squared[:, None, None]
    return Level(alpha_squared.sqrt().to(like), (1 - alpha_squared).sqrt().to(like))


def noised_draft(draft: Tensor, table: Tensor, level: Level, noise: Tensor) -> Tensor:
    """Where editing starts, as in SDEdit (arXiv 2108.01073).

    `draft` (rows, positions) holds rows of `table`. Below 0 is room for a new word: noise alone.
    """
    return noised(table[draft] * (draft >= 0)[..., None], level, noise)
