"""Fitting a query and its passages into the source length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from radi.data.records import Example
from radi.errors import RadiError

Token = TypeVar("Token")


def fit_source(
    example: Example,
    query: Sequence[Token],
    passages: Sequence[Sequence[Token]],
    room: int,
    separator: int = 0,
) -> tuple[list[Token], list[list[Token]], bool]:
    """The query's tokens, the passages that fit after them, and whether anything was lost.

    The last passages are dropped whole, and concepts never. Only a free-text query, or a first
    passage that is too long by itself, is cut. Each passage costs `separator` further tokens.
    """
    if len(query) > room and example.concepts:
        raise RadiError(
            f"the concepts '{example.query[:60]}' need {len(query)} tokens, but the source has "
            f"room for {room}; give fewer concepts, or train with a larger model.source_length"
        )
    kept: list[list[Token]] = []
    left = room - len(query)
    for passage in passages:
        left -= len(passage) + separator
        if left < 0:
            if not kept and len(passage) + left > 0:
                kept.append(list(passage[:left]))
            break
        kept.append(list(passage))
    return list(query[:room]), kept, left < 0
