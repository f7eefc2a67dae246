"""The retrieval data module: examples get their passages once, and become batches by step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from radi.config.schema import Config
from radi.console import notice
from radi.data.captions import caption_files, examples_from_captions
from radi.data.corpus import corpus_files
from radi.data.order import PairOrder, RandomOrder
from radi.data.paragraphs import Paragraphs
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.base import Batch, Collator
from radi.retrieval.search import PassageSearch
from radi.runs.fingerprint import derive_seed
from radi.runs.ranks import Ranks
from radi.text.copies import CopyFinder
from radi.training.hardware import Hardware
from radi.training.inputs import Inputs, pretrains
from radi.training.signals import obey_only_the_parent

_PARAGRAPHS_FOR_A_VOCABULARY = 20_000


class Order(Protocol):
    def examples_at(self, step: int) -> list[Example]: ...


class BatchMaker(Protocol):
    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]: ...


class StepDataModule(LightningDataModule):
    def __init__(self, config: Config, inputs: Inputs, hardware: Hardware, ranks: Ranks) -> None:
        super().__init__()
        self.config, self.inputs, self._hardware, self._ranks = config, inputs, hardware, ranks
        self.train: Sequence[Example] = []
        self.holdout: list[Example] = []

    def setup(self, stage: str) -> None:
        self._ranks.first_then_rest(self.prepare)

    def prepare(self) -> None:
        """Set `train` and `holdout`."""
        raise NotImplementedError

    def order(self, collator: Any) -> Order:
        raise NotImplementedError

    def start_at(self, step: int, collator: BatchMaker) -> None:
        self._first_step, self._collator = step, collator

    def train_dataloader(self) -> Iterator[Batch]:
        """This rank's batches, `accumulation` of them for each step."""
        config, hardware = self.config, self._hardware
        parts = hardware.parts(self._ranks.rank)
        loader = DataLoader(
            _Steps(self.order(self._collator), self._collator, config.seed, parts),
            batch_size=None,
            sampler=range(self._first_step, config.train.steps),
            collate_fn=_unchanged,
            num_workers=hardware.workers,
            pin_memory=hardware.on_gpu,
            worker_init_fn=obey_only_the_parent,
            generator=torch.Generator(),
        )
        for batches in loader:
            if isinstance(batches, RadiError):
                self._ranks.fail(batches)
            yield from batches


class RetrievalDataModule(StepDataModule):
    def vocabulary_examples(self) -> Sequence[Example]:
        """What a new model builds its vocabulary from."""
        if not pretrains(self.config):
            return self.train
        stride = max(len(self.train) // _PARAGRAPHS_FOR_A_VOCABULARY, 1)
        return [self.train[at] for at in range(0, len(self.train), stride)]

    def order(self, collator: Collator) -> Order:
        if pretrains(self.config):
            return RandomOrder(self.train, self.config)
        return PairOrder(self.train, self.config, collator.padded_length)

    def prepare(self) -> None:
        config, inputs = self.config, self.inputs
        if pretrains(config):
            self.train = Paragraphs(corpus_files([config.data.path]))
            return
        search = PassageSearch(
            config.retrieval, inputs.train_sentences(), inputs.blocked_references
        )
        targets = inputs.targets(config.data.sentences_only)
        kept, given = (sum(len(e.references) for e in part) for part in (targets, inputs.train))
        if kept < given:
            notice(f"data.sentences_only keeps {kept:,} of the {given:,} references as targets.")
        examples = [*targets, *self._made_from_captions()]
        extra = config.train.extra_passages
        self.train = search.attach(examples, extra=extra, training=True).examples
        self.holdout = search.attach(inputs.holdout[: config.eval.limit]).examples

    def _made_from_captions(self) -> list[Example]:
        data, retrieval = self.config.data, self.config.retrieval
        if not (data.caption_examples and self.inputs.train[0].concepts):
            return []
        corpus = corpus_files(retrieval.corpus) if retrieval.corpus else []
        files = caption_files(corpus, data.caption_files)
        if absent := [name for name in data.caption_files if not caption_files(files, [name])]:
            notice(f"No examples are made from {', '.join(absent)}: not in retrieval.corpus.")
        blocked_references = CopyFinder(self.inputs.blocked_references if retrieval.filter else [])
        return examples_from_captions(
            files, self.inputs.train, data.caption_examples, blocked_references
        )


class _Steps(Dataset[list[Batch] | RadiError]):
    def __init__(self, order: Order, collator: BatchMaker, seed: int, parts: list[slice]) -> None:
        self._order, self._collator, self._seed, self._parts = order, collator, seed, parts

    def __getitem__(self, step: int) -> list[Batch] | RadiError:
        seed = derive_seed(self._seed, "batch", step)
        try:
            return self._collator.training_batches(self._order.examples_at(step), seed, self._parts)
        except RadiError as error:
            return error  # Raised in a loader process, it would come back with a traceback.


def _unchanged(batches: Any) -> Any:
    return batches
