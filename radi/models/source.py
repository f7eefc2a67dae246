"""Fitting a query and its passages into the source length."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from radi.data.records import Example
from radi.errors import RadiError

Token = TypeVar("Token")
UNUSED = -1
_ROW_WIDTH = 128


def fit_source(
    example: Example,
    query: Sequence[Token],
    passages: Sequence[Sequence[Token]],
    room: int,
    separator: int = 0,
    apart: bool = False,
) -> tuple[list[Token], list[list[Token]], bool]:
    """The query's tokens, the passages that fit after them, and whether anything was lost.

    The last passages are dropped whole, and concepts never. Only a free-text query, or a first
    passage that is too long by itself, is cut. Each passage costs `separator` further tokens.
    Passages that are read `apart` each have the room after the query to themselves.
    """
    if len(query) > room and example.concepts:
        raise RadiError(
            f"the concepts '{example.query[:60]}' need {len(query)} tokens, but the source has "
            f"room for {room}; give fewer concepts, or train with a larger model.source_length"
        )
    kept: list[list[Token]] = []
    left = room - len(query)
    if apart and left > separator:
        kept = [list(passage[: left - separator]) for passage in passages]
        return list(query), kept, any(len(passage) > left - separator for passage in passages)
    for passage in passages:
        left -= len(passage) + separator
        if left < 0:
            if not kept and len(passage) + left > 0:
                kept.append(list(passage[:left]))
            break
        kept.append(list(passage))
    return list(query[:room]), kept, left < 0


def source_size(query: Sized, passages: Sequence[Sized], separator: int, apart: bool) -> int:
    """The least room in which `fit_source` loses nothing."""
    sizes = [len(passage) + separator for passage in passages]
    return len(query) + (max(sizes, default=0) if apart else sum(sizes))


def passage_groups(passages: list[list[Token]], apart: bool) -> list[list[Token]]:
    """The tokens after the query in each piece that is encoded by itself. There is always one."""
    return passages if apart and passages else [list(chain(*passages))]


def packed(sources: Sequence[Sequence[Sequence[int]]]) -> tuple[Tensor, Tensor]:
    """Each source's pieces laid end to end in short rows, which leaves little padding.

    The values, or UNUSED, and their positions in their pieces: both (sources, rows, width).
    """
    longest = max(len(piece) for pieces in sources for piece in pieces)
    width = min(max(longest, _ROW_WIDTH), max(sum(map(len, pieces)) for pieces in sources))
    shape = (len(sources), max(map(len, sources)), width)
    values, positions = np.full(shape, UNUSED), np.zeros(shape, dtype=np.int64)
    rows = 0
    for at, pieces in enumerate(sources):
        filled = np.zeros(len(pieces), dtype=np.int64)
        for piece in sorted(pieces, key=len, reverse=True):
            row = int(np.argmax(filled + len(piece) <= width))
            span = slice(filled[row], filled[row] + len(piece))
            values[at, row, span] = piece
            positions[at, row, span] = range(len(piece))
            filled[row] = span.stop
            rows = max(rows, row + 1)
    return torch.tensor(values[:, :rows]), torch.tensor(positions[:, :rows])


def same_piece(positions: Tensor) -> Tensor:
    """(rows, width, width): who may attend to whom. An unused position is a piece by itself."""
    piece = (positions == 0).cumsum(-1)
    return piece[:, :, None] == piece[:, None, :]
