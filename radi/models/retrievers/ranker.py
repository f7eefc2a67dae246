"""The `ranker` family: a cross-encoder that learns to order hits by CIDEr, as in DKMR²."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from radi.config.schema import Config
from radi.console import notice
from radi.data.order import Order, RandomOrder
from radi.data.records import Example
from radi.errors import RadiError
from radi.metrics.overlap import cider
from radi.models.base import Batch, Collator, Loss, set_dropout
from radi.models.retrievers.base import PassageScorer, ScorerSetup, ScorerStorage
from radi.models.training_setup import TrainAndHoldout
from radi.retrieval.dense.encoder import load_pretrained
from radi.retrieval.dense.layout import (
    RANKER_FILE,
    RANKER_FOLDER,
    RANKER_VERSION,
    download,
    is_cross_encoder,
)
from radi.retrieval.rerank import Reranker, pairs
from radi.retrieval.selection import query_of
from radi.runs.atomic import atomic_folder, write_json
from radi.runs.checksums import checksums_of
from radi.store import StoredModel
from radi.tasks.base import Task
from radi.tasks.training_data import TrainingData
from radi.text.words import normalise

_GROUPS = ("short", "long")
"""A batch's pairs run in groups of like length, which saves padding."""
_UNLISTED = -1e4


def list_mle(scores: Tensor, listed: Tensor) -> Tensor:
    """Each row's -log likelihood of the order in which it stands, best first (Plackett-Luce)."""
    scores = scores.masked_fill(~listed, _UNLISTED)
    return ((scores.flip(1).logcumsumexp(1).flip(1) - scores) * listed).sum(1)


class _Lists(Collator):
    """Draws k of an example's hits, and orders them by their CIDEr against all its references."""

    def __init__(self, tokenizer: Any, size: int) -> None:
        self._tokenizer, self._size = tokenizer, size

    def order(self, config: Config, data: TrainingData, examples: Sequence[Example]) -> Order:
        return RandomOrder(examples, config)

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        lists = self._ordered(examples, np.random.default_rng(seed))
        hits = sum(map(len, lists))
        return [self._batch(examples[part], lists[part]) | {"hits": hits} for part in parts]

    def _ordered(self, examples: Sequence[Example], rng: np.random.Generator) -> list[list[str]]:
        drawn = []
        for example in examples:
            ranks = sorted(rng.permutation(len(example.passages))[: self._size])
            drawn.append([example.passages[rank].text for rank in ranks])
        # Plain words, since the protocols' tokenisers would need Java in a loader process.
        hits: list[str] = []
        references: list[list[str]] = []
        for example, texts in zip(examples, drawn, strict=True):
            hits += map(normalise, texts)
            references += [list(map(normalise, example.references))] * len(texts)
        scores = iter(cider(hits, references).by_example())
        # Ties keep the retriever's order.
        orders = [np.argsort([-next(scores) for _ in texts], kind="stable") for texts in drawn]
        return [[texts[at] for at in order] for texts, order in zip(drawn, orders, strict=True)]

    def _batch(self, examples: Sequence[Example], lists: list[list[str]]) -> Batch:
        entries = [
            (query_of(example), text, row * self._size + rank)
            for row, (example, texts) in enumerate(zip(examples, lists, strict=True))
            for rank, text in enumerate(texts)
        ]
        entries.sort(key=lambda entry: len(entry[0]) + len(entry[1]))
        batch = {
            "places": torch.tensor([place for *_, place in entries]),
            "listed": torch.arange(self._size) < torch.tensor([*map(len, lists)])[:, None],
        }
        shorter = 3 * len(entries) // 4
        for name, group in zip(_GROUPS, (entries[:shorter], entries[shorter:]), strict=True):
            inputs = pairs(self._tokenizer, [one[0] for one in group], [one[1] for one in group])
            batch |= {f"{name}.{key}": value for key, value in inputs.items()}
        return batch


class _Setup(ScorerSetup):
    def check(self, config: Config) -> list[str]:
        retrieval = config.retrieval
        if not config.model.pretrained or config.train.init:
            raise RadiError("a ranker starts from model.pretrained; set that, and not train.init")
        if retrieval.kind == "none" or retrieval.top_k < 2:
            raise RadiError("a ranker learns to order hits; set retrieval.top_k to 2 or more")
        download(config.model.pretrained)
        return super().check(config)

    def with_passages(self, task: Task, data: TrainingData) -> TrainAndHoldout:
        search = task.search("train", data.train_sentences, data.blocked_references)
        extra = task.config.train.extra_passages
        found = search.attach(task.limited(task.targets(data)), extra=extra, training=True)
        train = [example for example in found.examples if len(example.passages) > 1]
        if not train:
            raise RadiError("no training example has two hits to order; name a larger corpus")
        return train, self.holdout_with_hits(task, data)


class _Storage(ScorerStorage):
    usage = "retrieval.reranker"

    def save(self, stored: StoredModel, folder: Path, card: str | None, compact: bool) -> None:
        """In the form that `retrieval.reranker` reads."""
        model: Any = stored.load()
        with atomic_folder(folder) as partial:
            for part in (model.scorer.network, model.scorer.tokenizer):
                part.save_pretrained(partial / RANKER_FOLDER)
            record = {"version": RANKER_VERSION, "checksums": checksums_of(partial)}
            write_json(partial / RANKER_FILE, record)
        setting = shlex.quote(f"retrieval.reranker={folder.parent}")
        notice(f"Give {setting} to 'radi evaluate' or 'radi train'.")


class Ranker(PassageScorer):
    training_setup = _Setup()
    storage = _Storage()

    def __init__(self, config: Config) -> None:
        super().__init__()
        folder = download(str(config.model.pretrained))
        head = {} if is_cross_encoder(folder) else {"num_labels": 1, "new_head": True}
        network, tokenizer = load_pretrained(folder, "AutoModelForSequenceClassification", **head)
        self.scorer = Reranker(network, tokenizer)
        # Most words are in no batch, and their vectors are half of a small encoder's weights.
        self.scorer.network.get_input_embeddings().requires_grad_(False)
        set_dropout(self, config.model.dropout)

    def forward(self, batch: Batch) -> Loss:
        groups = [
            {key.partition(".")[2]: v for key, v in batch.items() if key.startswith(f"{name}.")}
            for name in _GROUPS
        ]
        scores, listed = torch.cat(list(map(self.scorer, groups))), batch["listed"]
        table = scores.new_zeros(listed.numel()).scatter(0, batch["places"], scores)
        return Loss(list_mle(table.view_as(listed), listed).sum() / batch["hits"], {})

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        return self.scorer.score(query, texts)

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        return _Lists(self.scorer.tokenizer, config.retrieval.top_k)
