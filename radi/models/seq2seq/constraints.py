"""Constrained decoding: a beam may go on only in a way that can still meet its constraints."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import LogitsProcessor

from radi.data.records import Example
from radi.models.patterns import ANY_FIRST_WORD, ANY_WORD, Pattern, Spelling


class Constrained(LogitsProcessor):
    def __init__(self, examples: Sequence[Example], spelling: Spelling) -> None:
        self._spelling = spelling
        self._banned = [[*spelling.banned_tokens(e.constraints.banned_forms)] for e in examples]
        self._patterns = [
            Pattern(example, spelling) if example.constraints.shapes_the_output else None
            for example in examples
        ]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        allowed = torch.ones(scores.shape, dtype=torch.bool)
        for row, (_, *written) in enumerate(input_ids.tolist()):
            example = row * len(self._patterns) // len(input_ids)
            pattern = self._patterns[example]
            # A row that has ended has no way on, and is ignored.
            tokens = pattern.next_tokens(written) if pattern else set()
            if tokens:
                first, later = self._spelling.word_masks(scores.shape[1])
                allowed[row] = False
                if ANY_FIRST_WORD in tokens:
                    allowed[row] |= first
                if ANY_WORD in tokens:
                    allowed[row] |= later
            allowed[row, self._banned[example]] = False
            allowed[row, [token for token in tokens if token >= 0]] = True
        return scores.masked_fill(~allowed.to(scores.device), -torch.inf)

    def words(self, example: int, tokens: Sequence[int]) -> list[str] | None:
        """Under a template, with its words as they were typed."""
        pattern, end = self._patterns[example], self._spelling.closing[-1]
        return pattern.words(tokens[: tokens.index(end) + 1]) if pattern and end in tokens else None
