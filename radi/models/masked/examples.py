"""What a backbone learns from: a question, passages that bear its answer out, and masks."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from radi.config.schema import Config
from radi.console import notice
from radi.data.documents import chunked
from radi.data.order import Order, PairOrder
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.models.base import Batch, Collator
from radi.models.masked.backbone import Backbone, pad_rows
from radi.models.masked.generator import Prompter
from radi.runs.fingerprint import derive_seed
from radi.tasks.training_data import TrainingData
from radi.text.spans import spans_of


def with_evidence(
    question: Example, hits: Sequence[Passage], answers: Sequence[str], config: Config
) -> Example:
    """The question with the shortest of `answers` that its own context holds, else the first.

    Where retrieval missed that chunk of the context, it takes the place of the last hit, at any
    rank. Otherwise the model would be taught to guess.
    """
    own = list(chunked(question.passages, config.retrieval.chunk_characters))
    for answer in sorted(answers, key=len):
        holders = [chunk for chunk in own if spans_of(answer, chunk.text)]
        if holders:
            evidence = max(holders, key=lambda chunk: _shared_words(question.text, chunk.text))
            if hits and all(hit.text != evidence.text for hit in hits):
                kept = list(hits[: config.retrieval.top_k - 1])
                kept.insert(derive_seed(question.text) % (len(kept) + 1), evidence)
                hits = kept
            return Example(text=question.text, references=(answer,), passages=tuple(hits))
    return Example(text=question.text, references=(answers[0],), passages=tuple(hits))


def with_excerpt(example: Example, words: int) -> Example:
    """One short passage around the answer, which may stand anywhere in it."""
    answer = example.references[0]
    rng = np.random.default_rng(derive_seed(example.text))
    excerpts = []
    for passage in example.passages:
        for start, end in spans_of(answer, passage.text):
            before = re.findall(r"\S+\s*", passage.text[:start])
            after = re.findall(r"\s*\S+", passage.text[end:])
            room = max(words - len(answer.split()), 0)
            left = min(len(before), max(int(rng.integers(room + 1)), room - len(after)))
            parts = [*before[len(before) - left :], answer, *after[: room - left]]
            excerpts.append(replace(passage, text="".join(parts)))
    if not excerpts:
        return example
    best = max(excerpts, key=lambda excerpt: _shared_words(example.text, excerpt.text))
    return replace(example, passages=(best,))


class AnswerOrder:
    """Excerpts for the first `masked.tuning.excerpt_share` of the steps, then whole passages."""

    def __init__(
        self, examples: Sequence[Example], config: Config, length: Callable[[Example], int]
    ) -> None:
        tuning = config.masked.tuning
        self._excerpt_steps = round(tuning.excerpt_share * config.train.steps)
        self._whole = self._excerpts = PairOrder(examples, config, length)
        if self._excerpt_steps:
            excerpts = [with_excerpt(example, tuning.excerpt_words) for example in examples]
            self._excerpts = PairOrder(excerpts, config, length)

    def examples_at(self, step: int) -> list[Example]:
        return (self._excerpts if step < self._excerpt_steps else self._whole).examples_at(step)


def _shared_words(question: str, text: str) -> int:
    asked, given = (set(re.findall(r"\w+", one.lower())) for one in (question, text))
    return len(asked & given)


class AnswerCollator(Collator):
    def __init__(self, backbone: Backbone, config: Config) -> None:
        self._vocabulary, self._kind = backbone.vocabulary, backbone.kind
        self._prompter, self._settings = Prompter(backbone, config), config.masked

    def order(self, config: Config, data: TrainingData, examples: Sequence[Example]) -> Order:
        taught = []
        for question, found in zip(data.train, examples, strict=True):
            answers = list(filter(self._fits, question.references))
            if answers:
                taught.append(with_evidence(question, found.passages, answers, config))
        length = f"masked.gen_length={config.masked.gen_length}"
        if not taught:
            raise RadiError(f"no training answer fits {length} tokens; raise it")
        left_out = len(examples) - len(taught)
        if left_out:
            loss = "drops {} of the questions for long answers"
            data.refuse_loss(config, "masked.gen_length", left_out / len(examples), loss, "MORE")
            notice(
                f"Left out {left_out:,} training questions whose answers exceed {length} tokens."
            )
        return AnswerOrder(taught, config, self.padded_length)

    def _fits(self, answer: str) -> bool:
        return 0 < len(self._vocabulary.answer(answer)) <= self._settings.gen_length

    def padded_length(self, example: Example) -> int:
        return len(self._prompter(example).token_ids)

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        masked = self._draw_masks(len(examples), seed)
        weights = masked / masked.sum(dim=1, keepdim=True) / len(examples)
        return [self._batch(examples[part], weights[part]) for part in parts]

    def _draw_masks(self, count: int, seed: int) -> Tensor:
        """A number of masks, then their positions.

        With a uniform number, their mean loss estimates the same bound as masking each token at a
        rate t and weighting by 1/t, with less variance.
        """
        rng, length = np.random.default_rng(seed), self._settings.gen_length
        rates = (1 - rng.random(count)) ** (1 / self._settings.tuning.mask_skew)
        masks = [rng.permutation(length) < math.ceil(rate * length) for rate in rates]
        return torch.from_numpy(np.stack(masks))

    def _batch(self, examples: Sequence[Example], weights: Tensor) -> Batch:
        vocabulary, length = self._vocabulary, self._settings.gen_length
        prompts, passages_read, truncated = zip(*map(self._prompter, examples), strict=True)
        answers = [vocabulary.filled(vocabulary.answer(e.references[0]), length) for e in examples]
        rows = [[*prompt, *answer] for prompt, answer in zip(prompts, answers, strict=True)]
        token_ids, attention_mask, ends = pad_rows(rows, vocabulary.pad_id, self._kind)
        columns = ends[:, None] - length + torch.arange(length)
        masked = torch.zeros_like(attention_mask).scatter(1, columns, weights > 0)
        return {
            "token_ids": token_ids.masked_fill(masked, vocabulary.mask_id),
            "attention_mask": attention_mask,
            "masked": masked,
            "targets": token_ids[masked],
            "weights": weights[weights > 0],
            "passages_read": torch.tensor(passages_read),
            "truncated": torch.tensor(truncated),
        }
