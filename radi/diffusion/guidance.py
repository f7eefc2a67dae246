"""Changes to a step's logits, which are (rows, positions, V) over the batch's vocabulary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from radi.diffusion.schedule import Level
from radi.registry import Configured

_UNLIKELY, _IMPOSSIBLE = -1e4, -1e9
"""Finite, so that no sum is NaN, and so that a template wins over a token's ban."""
_MEAN_FIELD_ROUNDS, _MEAN_FIELD_RATE = 3, 0.4


@dataclass
class Step:
    """One call of the denoiser. A row is one candidate, and an example's rows are adjacent."""

    number: int
    """From 1 to `count`."""
    count: int
    x_t: Tensor
    level: Level
    examples: Sequence[Any]
    """The `radi.Example` of each row."""
    read_tokens: Callable[[], list[str]]
    read_texts: Callable[[], list[str]]

    @cached_property
    def tokens(self) -> list[str]:
        """Each column's text. One that begins a word has a space before it."""
        return self.read_tokens()

    @cached_property
    def texts(self) -> list[str]:
        """Each row's latest guess: for guidance the step before's, for a callback this one's."""
        return self.read_texts()


class Guidance(Configured):
    """An instance serves one reverse process."""

    def adjust(self, logits: Tensor, step: Step) -> Tensor:
        """The logits that the step goes on with. -inf rules a token out."""
        raise NotImplementedError


def guided(logits: Tensor, step: Step, guidance: Sequence[Guidance]) -> Tensor:
    with logits.device:  # So that the tensors which a plugin makes are where the logits are.
        for one in guidance:
            logits = one.adjust(logits, step)
    return logits


def mean_field(logits: Tensor, given_others: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """The probabilities q (..., V) of positions that depend on each other.

    q <- (1 - rate) q + rate softmax(given_others(logits, q)), starting from softmax(logits)

    At a rate of 1, two positions would take up and drop the same word in turn.
    """
    probabilities = logits.softmax(-1)
    for _ in range(_MEAN_FIELD_ROUNDS):
        updated = given_others(logits, probabilities).softmax(-1)
        probabilities = probabilities.lerp(updated, _MEAN_FIELD_RATE)
    return probabilities


class Automaton(NamedTuple):
    """The token sequences that lead from state 0 to state 1, along E edges."""

    starts: Tensor  # (E,)
    ends: Tensor  # (E,)
    labels: Tensor  # (E,): a token, or V + c for any token of class c
    classes: Tensor  # (C, V), bool
    states: int


def conditioned(logits: Tensor, automaton: Automaton, lengths: Tensor, best: bool) -> Tensor:
    """Each position's logits, given that the automaton accepts the first `lengths` (rows,) tokens.

    `logits` take the positions as independent. The forward-backward algorithm then gives exact
    marginals, so the model decides where a template's words stand. With `best` it gives
    max-marginals, whose likeliest tokens are together the best accepted sequence (Viterbi's).
    """
    starts, ends, labels, classes, states = automaton
    rows, positions, size = logits.shape
    logits = logits.log_softmax(-1).clamp(min=_UNLIKELY)
    members = classes.float().log().clamp(min=_IMPOSSIBLE)
    total = torch.amax if best else torch.logsumexp
    of_classes = total(logits[:, :, None] + members, -1)
    scores = torch.cat([logits, of_classes], -1)[..., labels]  # (rows, positions, E)
    first, last = torch.eye(2, states, device=logits.device).log().clamp(min=_IMPOSSIBLE)

    before = [first.expand(rows, -1)]
    for at in range(positions - 1):
        before.append(_totals(before[-1][:, starts] + scores[:, at], ends, states, best))
    after, around = last, []
    for at in reversed(range(positions)):
        after = torch.where((lengths == at + 1)[:, None], last, after)
        around.append(before[at][:, starts] + after[:, ends])
        after = _totals(after[:, ends] + scores[:, at], starts, states, best)

    by_label = _totals(torch.stack(around[::-1], 1), labels, size + len(classes), best)
    by_token = torch.cat([by_label[..., None, :size], by_label[..., size:, None] + members], -2)
    return logits + total(by_token, -2)


def _totals(values: Tensor, groups: Tensor, count: int, best: bool) -> Tensor:
    """The maximum, or else the log-sum-exp, of the `values` (..., E) in each of `count` groups."""
    groups, shape = groups.expand_as(values), (*values.shape[:-1], count)
    most = values.new_full(shape, _IMPOSSIBLE).scatter_reduce(-1, groups, values, "amax")
    if best:
        return most
    sums = torch.zeros_like(most).scatter_add(-1, groups, (values - most.gather(-1, groups)).exp())
    return most + sums.clamp(min=1).log()
