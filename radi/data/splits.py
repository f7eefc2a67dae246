"""A data set divided into what may be learned from and what must stay unseen."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from radi.config.data import DataConfig
from radi.data.datasets import available_splits, load_split
from radi.data.holdout import split_holdout
from radi.data.records import Example


class Splits(NamedTuple):
    train: list[Example]
    holdout: list[Example]
    others: dict[str, list[Example]]
    """Dev and test, where the data has them."""

    @property
    def unseen(self) -> list[Example]:
        return [*self.holdout, *self.others.get("dev", ()), *self.others.get("test", ())]

    @property
    def guarded(self) -> list[str]:
        """The references that retrieval must not return."""
        return [sentence for example in self.unseen for sentence in example.references]


def read_split(data: DataConfig, split: str) -> list[Example]:
    return load_split(
        data.path, split, source_column=data.source_column, target_column=data.target_column
    )


def divide(data: DataConfig, training: list[Example]) -> Splits:
    """`training` less its holdout, and the other splits. A single file has no others."""
    others = [split for split in available_splits(data.path)[1:] if split != "train"]
    train, holdout = split_holdout(training, data.holdout)
    return Splits(train, holdout, {split: read_split(data, split) for split in others})


def sentences_of(examples: Iterable[Example]) -> list[str]:
    """The different references, in order."""
    return list(dict.fromkeys(text.strip() for example in examples for text in example.references))
