"""What a language model is asked, and how a prompt that is too long is shortened."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from radi.data.records import Example
from radi.errors import RadiError


class Fitted(NamedTuple):
    token_ids: list[int]
    passages_read: int
    truncated: bool


def question_prompt(example: Example, instruction: str) -> str:
    """One user turn: the instruction, the passages, the question."""
    passages = [f"Passage {n}: {p.text}" for n, p in enumerate(example.passages, start=1)]
    return "\n\n".join(filter(None, [instruction, *passages, f"Question: {example.query}"]))


def fit_prompt(example: Example, encode: Callable[[Example], list[int]], limit: int) -> Fitted:
    """The prompt within `limit` tokens. It drops passages, the last first, and never the query."""
    for kept in range(len(example.passages), -1, -1):
        token_ids = encode(replace(example, passages=example.passages[:kept]))
        if len(token_ids) <= limit:
            return Fitted(token_ids, kept, kept < len(example.passages))
    raise RadiError(
        f"the prompt for '{example.query[:60]}' takes {len(token_ids):,} tokens without passages, "
        f"and the model has room for {max(limit, 0):,}; shorten it, or ask for a shorter output"
    )
