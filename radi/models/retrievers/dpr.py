"""The `dpr` family: a dense retriever, fine-tuned as RACo does. Concepts ask; references answer."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from radi.config.schema import Config
from radi.console import notice
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.base import Batch, Collator, Loss, set_dropout
from radi.models.retrievers.base import PassageScorer, ScorerSetup, ScorerStorage
from radi.models.training_setup import TrainAndHoldout
from radi.retrieval.dense.encoder import Encoder, Inputs
from radi.retrieval.dense.layout import PAIR_FILE, PAIR_VERSION
from radi.retrieval.dense.towers import find_towers
from radi.retrieval.selection import Selector, concepts_of, query_of
from radi.runs.atomic import atomic_folder, write_json
from radi.runs.checksums import checksums_of
from radi.runs.ranks import Ranks
from radi.store import StoredModel
from radi.tasks.base import Task, task_of
from radi.tasks.training_data import TrainingData
from radi.text.inflections import coverage
from radi.text.words import normalise

_COSINE_TEMPERATURE = 0.05
_SENTENCE_TRANSFORMERS_FILES = (
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "*_Pooling/config.json",
    "*_Dense/config.json",
)


def false_negatives(queries: Sequence[str], passages: Sequence[str]) -> Tensor:
    """(queries, passages), where passage i is query i's positive.

    Another positive of an equal query, or a repeat of one, is no negative.
    """
    sentences = [normalise(passage) for passage in passages]
    right = set(zip(queries, sentences, strict=False))
    excused = torch.tensor([[(q, s) in right for s in sentences] for q in queries])
    return excused.fill_diagonal_(False)


def contrastive_loss(scores: Tensor, excused: Tensor) -> Tensor:
    """The mean of -log softmax(scores[i])[i], over the passages that are not `excused`."""
    return -scores.masked_fill(excused, -torch.inf).log_softmax(dim=1).diagonal().mean()


def distillation_loss(scores: Tensor, teacher: Tensor) -> Tensor:
    """The mean KL divergence from the teacher's softmax, over the passages that it has scored."""
    unscored = teacher.isneginf()
    wanted, given = (
        logits.masked_fill(unscored, torch.finfo(logits.dtype).min).log_softmax(dim=1)
        for logits in (teacher, scores)
    )
    return (wanted.exp() * (wanted - given)).sum(1).mean()


class _WholeBatch(Collator):
    """A rank encodes its share of the texts, and scores all queries against all passages."""

    accumulates = False

    def __init__(self, query: Inputs, passage: Inputs, ranks: Ranks, taught: bool) -> None:
        self._query, self._passage, self._rank, self._size = query, passage, ranks.rank, ranks.size
        self._taught = taught

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        queries = list(map(query_of, examples))
        hits = [(row, hit) for row, example in enumerate(examples) for hit in example.passages]
        passages = [example.references[0] for example in examples] + [hit.text for _, hit in hits]
        batch = {"excused": false_negatives(queries, passages)}
        if self._taught:
            batch["teacher"] = torch.full(batch["excused"].shape, -torch.inf)
            for column, (row, hit) in enumerate(hits, start=len(examples)):
                batch["teacher"][row, column], batch["excused"][row, column] = hit.score, True
        batch["query_ids"], batch["query_mask"] = self._share(self._query, queries)
        batch["passage_ids"], batch["passage_mask"] = self._share(self._passage, passages)
        return [batch]

    def _share(self, inputs: Inputs, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        start, end = (len(texts) * rank // self._size for rank in (self._rank, self._rank + 1))
        return inputs.padded(inputs.token_ids(texts[start:end]))


class _Setup(ScorerSetup):
    def check(self, config: Config) -> list[str]:
        if config.data.task == "text":
            raise RadiError(
                "dpr learns to find targets, and data.task=text searches among sources; "
                "leave data.task unset to train it on these pairs"
            )
        find_towers(config.retrieval)
        if config.train.teacher:
            if config.retrieval.kind == "none" or config.retrieval.top_k < 2:
                raise RadiError(
                    "train.teacher compares an example's hits; set retrieval.top_k to 2 or more"
                )
            Selector(_scored_by_the_teacher(config).retrieval)
        return super().check(config)

    def with_passages(self, task: Task, data: TrainingData) -> TrainAndHoldout:
        """Without a teacher, a hit with all the concepts is no negative: DPR's hold no answer."""
        config = task.config
        searching = task_of(_scored_by_the_teacher(config)) if config.train.teacher else task
        search = searching.search("train", data.train_sentences, data.blocked_references)
        extra = config.train.extra_passages
        train = search.attach(task.limited(data.train), extra=extra, training=True).examples
        if not config.train.teacher:
            train = list(map(_with_negatives, train))
        return train, self.holdout_with_hits(task, data)


class _Storage(ScorerStorage):
    usage = "retrieval.encoder, with retrieval.kind=dpr"

    def save(self, stored: StoredModel, folder: Path, card: str | None, compact: bool) -> None:
        """In the form that `retrieval.encoder` reads."""
        model: Any = stored.load()
        folders = {"passage": "passage", "query": "passage" if model.tied else "query"}
        sides = {
            side: {"folder": folders[side], "pooling": tower.pooling, "prefix": tower.prefix}
            for side, tower in model.towers._asdict().items()
        }
        with atomic_folder(folder) as partial:
            for side in set(folders.values()):
                _save_encoder(getattr(model, side), partial / side)
            record = {"version": PAIR_VERSION, **sides, "checksums": checksums_of(partial)}
            write_json(partial / PAIR_FILE, record)
        setting = shlex.quote(f"retrieval.encoder={folder.parent}")
        notice(f"Give retrieval.kind=dpr {setting} to 'radi evaluate-retrieval' or 'radi train'.")


class DualEncoder(PassageScorer):
    """Where both towers are one model, they stay one: they share their weights."""

    name = "dpr"
    training_setup = _Setup()
    storage = _Storage()

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.towers = towers = find_towers(config.retrieval)
        self.tied = towers.passage.name == towers.query.name
        self.passage, self.query = towers.passage.load(), towers.query.load()
        if self.tied:
            self.query.network = self.passage.network
            self.query.projections = self.passage.projections
        for name, weight in self.named_parameters():
            weight.requires_grad_(".pooler." not in name)  # BERT's own pooler is never used.
        set_dropout(self, config.model.dropout)
        usual = _COSINE_TEMPERATURE if self.passage.layout.normalise else 1.0
        self._temperature, self._ranks = config.retrieval.temperature or usual, Ranks()

    def forward(self, batch: Batch) -> Loss:
        queries = self.query(batch["query_ids"], batch["query_mask"]).float()
        passages = self.passage(batch["passage_ids"], batch["passage_mask"]).float()
        queries, passages = self._ranks.joined(queries), self._ranks.joined(passages)
        with torch.autocast(queries.device.type, enabled=False):
            scores = queries @ passages.T / self._temperature
            loss = contrastive_loss(scores, batch["excused"])
            if "teacher" in batch:
                loss = loss + distillation_loss(scores, batch["teacher"])
        # Each rank has the whole loss but only its own texts' gradient, and reports its share.
        return Loss(loss - loss.detach() * (1 - 1 / self._ranks.size), {})

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        return self.passage.encode(texts) @ self.query.encode([query])[0]

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        taught = bool(config.train.teacher)
        return _WholeBatch(self.query.inputs, self.passage.inputs, self._ranks, taught)


def _scored_by_the_teacher(config: Config) -> Config:
    hits = config.retrieval.top_k + config.train.extra_passages
    retrieval = replace(config.retrieval, reranker=config.train.teacher, candidates=hits)
    return replace(config, retrieval=retrieval)


def _with_negatives(example: Example) -> Example:
    lacking = (one for one in example.passages if coverage(concepts_of(example), one.text) < 1)
    return replace(example, passages=tuple(lacking))


def _save_encoder(encoder: Encoder, folder: Path) -> None:
    encoder.network.save_pretrained(folder)
    encoder.tokenizer.save_pretrained(folder)
    source = encoder.layout.folder
    for file in (file for pattern in _SENTENCE_TRANSFORMERS_FILES for file in source.glob(pattern)):
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    for path, projection in zip(encoder.layout.projections, encoder.projections, strict=True):
        save_file(projection.state_dict(), folder / path.name / "model.safetensors")
