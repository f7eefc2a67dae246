"""Which examples a step trains on. It follows from seed and step, so resuming needs no state."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from radi.config.schema import Config
from radi.data.records import Example
from radi.runs.fingerprint import derive_seed
from radi.text.copies import CopyFinder

_BATCHES_SORTED_TOGETHER = 50


class Order(Protocol):
    def examples_at(self, step: int) -> list[Example]: ...


class PairOrder:
    """Each reference once an epoch, with its concepts shuffled and its passages drawn anew."""

    def __init__(
        self,
        examples: Sequence[Example],
        config: Config,
        length: Callable[[Example], int] = lambda example: len(example.references[0].split()),
    ) -> None:
        self._pairs = [(example, target) for example in examples for target in example.references]
        self._seed, self._size = config.seed, config.train.batch_size
        self._top_k, self._dropout = config.retrieval.top_k, config.train.passage_dropout
        self._fewest, self._extra = config.train.fewest_passages, config.train.extra_passages
        self._group_by_length, self._length = config.train.group_by_length, length
        self._steps_per_epoch = math.ceil(len(self._pairs) / self._size)
        self._epoch, self._batches = -1, np.empty(0)

    def examples_at(self, step: int) -> list[Example]:
        epoch, at = divmod(step, self._steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._plan(epoch)
        rng = np.random.default_rng(derive_seed(self._seed, "variation", step))
        pairs = [self._pairs[index] for index in self._batches[at]]
        k = self._top_k
        if self._fewest is not None:
            k = int(rng.integers(min(self._fewest, k), k + 1))
            pairs = [(replace(e, passages=e.passages[: k + self._extra]), t) for e, t in pairs]
        examples = [_varied(example, target, k, rng) for example, target in pairs]
        # For a whole step, so that its sources stay alike in length.
        return self._with_poor_passages(examples, rng) if rng.random() < self._dropout else examples

    def _with_poor_passages(
        self, examples: list[Example], rng: np.random.Generator
    ) -> list[Example]:
        count = 0 if rng.random() < 0.5 else rng.integers(1, max(self._top_k // 2, 1) + 1)
        poor = []
        for example, at in zip(examples, rng.permutation(len(examples)), strict=True):
            # Another example's hits were not filtered of this one's reference.
            copies = CopyFinder(example.references)
            foreign = [one for one in examples[at].passages if not copies.find(one.text)]
            pool = [*example.passages, *foreign]
            passages = tuple(pool[kept] for kept in rng.permutation(len(pool))[:count])
            poor.append(replace(example, passages=passages))
        return poor

    def _plan(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng(derive_seed(self._seed, "epoch", epoch))
        order = np.resize(rng.permutation(len(self._pairs)), self._steps_per_epoch * self._size)
        if self._group_by_length:
            group = np.arange(len(order)) // (_BATCHES_SORTED_TOGETHER * self._size)
            order = order[np.lexsort((self._lengths[order], group))]
        return rng.permutation(order.reshape(self._steps_per_epoch, self._size))

    @cached_property
    def _lengths(self) -> np.ndarray:
        pairs = (
            replace(example, references=(target,), passages=example.passages[: self._top_k])
            for example, target in self._pairs
        )
        return np.array(list(map(self._length, pairs)))


def _varied(example: Example, target: str, k: int, rng: np.random.Generator) -> Example:
    kept = sorted(rng.permutation(len(example.passages))[:k])
    return replace(
        example,
        concepts=tuple(example.concepts[at] for at in rng.permutation(len(example.concepts))),
        references=(target,),
        passages=tuple(example.passages[at] for at in kept),
    )


class RandomOrder:
    """Independent draws, for a corpus too large to shuffle."""

    def __init__(self, examples: Sequence[Example], config: Config) -> None:
        self._examples, self._seed, self._size = examples, config.seed, config.train.batch_size

    def examples_at(self, step: int) -> list[Example]:
        rng = np.random.default_rng(derive_seed(self._seed, "draw", step))
        return [self._examples[at] for at in rng.integers(len(self._examples), size=self._size)]
