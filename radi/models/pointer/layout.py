"""What each of a pass's T slots may see, among W columns: the earlier places, then its own."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

OFFSETS = (-1, 1, -2, 2)
"""The neighbours whose copying a place may continue."""


class Layout(NamedTuple):
    place: Tensor  # (T,), in the sentence
    sees: Tensor  # (T, W), true also for the slot itself
    others: Tensor  # (T, W): 1 where it sees another place
    neighbours: Tensor  # (offsets, T, W): 1 for the neighbour at that offset, if it is seen

    @property
    def previous(self) -> Tensor:
        return self.neighbours[OFFSETS.index(-1)]

    @property
    def following(self) -> Tensor:
        return self.neighbours[OFFSETS.index(1)]


def reading_layout(first: int, end: int, device: torch.device) -> Layout:
    """The places from `first` to `end`, each of which sees all before it."""
    columns = torch.arange(end, device=device)
    place = columns[first:]
    return _layout(place, columns, columns <= place[:, None])


def block_layout(first: int, end: int, block: int, known: int, device: torch.device) -> Layout:
    """Noisy places. Each sees its own block, and those of the `known` places that precede it."""
    clean, place = torch.arange(known, device=device), torch.arange(first, end, device=device)
    start = (place - (place - first) % block)[:, None]
    sees = torch.cat([clean < start, start == start.T], dim=1)
    return _layout(place, torch.cat([clean, place]), sees)


def _layout(place: Tensor, columns: Tensor, sees: Tensor) -> Layout:
    offset = columns - place[:, None]
    neighbours = torch.stack([sees & (offset == wanted) for wanted in OFFSETS])
    return Layout(place, sees, (sees & (offset != 0)).float(), neighbours.float())
