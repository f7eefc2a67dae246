"""How many masks each step reveals."""

from __future__ import annotations

import torch

from radi.config.masked import MaskedConfig
from radi.errors import RadiError

_DREAM_LAST_TIME = 1e-3


def blocks_of(settings: MaskedConfig) -> list[range]:
    """The places of each block, after refusing sizes that do not divide."""
    length, size = settings.gen_length, settings.block_length or settings.gen_length
    if length % size:
        raise RadiError(
            f"masked.gen_length={length} is no multiple of masked.block_length={size}; change one"
        )
    if settings.steps % (length // size):
        raise RadiError(
            f"masked.steps={settings.steps} is no multiple of the {length // size} blocks; "
            "change it, or masked.block_length"
        )
    return [range(start, start + size) for start in range(0, length, size)]


def reveal_counts(kind: str, masks: int, steps: int) -> list[int]:
    """For one block, by the backbone's own schedule. Encoders take LLaDA's."""
    if kind != "dream":
        return [masks // steps + (step < masks % steps) for step in range(steps)]
    # In float32, as upstream: the floor of a product near a whole number depends on it.
    times = torch.linspace(1, _DREAM_LAST_TIME, steps + 1, dtype=torch.float32)
    counts: list[int] = []
    for step in range(steps - 1):
        counts.append(int((masks - sum(counts)) * (1 - times[step + 1] / times[step])))
    return [*counts, masks - sum(counts)]
