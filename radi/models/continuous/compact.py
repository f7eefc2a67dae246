"""Storing large matrices with 8 bits a weight and a scale for each row.

Weights that started from a hub model are stored as their changes, which are small and round well.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from radi.errors import RadiError

_SCALES = ".scales"
_FEWEST_WEIGHTS = 8_192
_LARGEST = 127


def packed(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    stored = dict(weights)
    for name, value in weights.items():
        if value.ndim == 2 and value.numel() >= _FEWEST_WEIGHTS and value.is_floating_point():
            scales = value.float().abs().amax(1, keepdim=True).clamp(min=1e-12) / _LARGEST
            stored[name] = (value / scales).round().to(torch.int8)
            stored[name + _SCALES] = scales
    return stored


def unpacked(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: value * stored[name + _SCALES] if name + _SCALES in stored else value
        for name, value in stored.items()
        if not name.endswith(_SCALES)
    }


def changes(weights: Mapping[str, Tensor], start: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """An unchanged tensor becomes a single zero, so that a missing one is still noticed."""
    differences = {name: weights[name] - value for name, value in start.items()}
    return {**weights, **{name: d if d.any() else d.sum() for name, d in differences.items()}}


def with_changes(start: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {**stored, **{name: value + stored[name] for name, value in start.items()}}


@contextmanager
def needing_the_hub(name: str, revision: str | None) -> Iterator[None]:
    try:
        yield
    except RadiError as error:
        raise RadiError(
            f"a compact model holds only its changes to {name} at {revision}, which did not "
            f"load: {str(error).rpartition('; ')[0]}; run this once with a network, or copy "
            "that model into the Hugging Face cache"
        ) from error
