"""Examples as an encoder-decoder's tokens."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from radi.config.model import ModelConfig
from radi.data.records import Example
from radi.models import base
from radi.models.base import Batch
from radi.models.generator import source_characters
from radi.models.patterns import Spelling
from radi.models.source import fit_source, passage_groups, source_size

IGNORED = -100
"""The label of padding, by Transformers' convention."""
# Stored models were trained on these words.
_CONCEPTS, _PASSAGE = "Write a sentence with these words: {}.", " | {}"


class Collator(base.Collator):
    def __init__(self, tokenizer: Any, config: ModelConfig) -> None:
        self._tokenizer, self._config = tokenizer, config
        marked = tokenizer("a", return_special_tokens_mask=True)
        ids, special = marked["input_ids"], marked["special_tokens_mask"]
        self._opening = ids[: special.index(0)]
        self._closing = ids[len(ids) - special[::-1].index(0) :]

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        targets = self._tokenizer(
            text_target=[example.references[0].strip() for example in examples],
            truncation=True,
            max_length=self._config.target_length,
            split_special_tokens=True,
        )["input_ids"]
        shared = {"target_tokens": sum(map(len, targets))}
        return [
            self.sources(examples[part]) | {"labels": _padded(targets[part], IGNORED)} | shared
            for part in parts
        ]

    def padded_length(self, example: Example) -> int:
        return source_characters(example)

    def sources(self, examples: Sequence[Example]) -> Batch:
        """`input_ids` has a row for each example, or for each passage that is read apart.

        `places` is (examples, tokens): where in those rows each example's own tokens lie.
        """
        pieces, read, truncated = zip(*map(self._pieces, examples), strict=True)
        width = max(len(piece) for own in pieces for piece in own)
        rows: list[list[int]] = []
        places: list[list[int]] = []
        for own in pieces:
            places.append([])
            for piece in own:
                places[-1] += range(len(rows) * width, len(rows) * width + len(piece))
                rows.append(piece)
        return {
            "input_ids": _padded(rows, self._tokenizer.pad_token_id or 0),
            "attention_mask": _padded([[1] * len(row) for row in rows], 0),
            "places": _padded(places, IGNORED),
            "passages_read": torch.tensor(read),
            "truncated": torch.tensor(truncated),
        }

    def lengths(self, example: Example) -> tuple[int, int]:
        size = source_size(*self._source_ids(example), 0, self._config.passages_apart)
        (target,) = self._encode([example.references[0].strip()])
        frame = len(self._opening) + len(self._closing)
        return size + frame, len(target) + frame

    def written(self, text: str) -> str:
        return self.texts(self._encode([text]))[0]

    @cached_property
    def spelling(self) -> Spelling:
        full_stop = self._encode(["dog."])[0][-1]
        known = len(self._tokenizer)

        def piece(token: int) -> str:
            return self.texts([[full_stop, token]])[0][1:] if token < known else ""

        return Spelling(
            lambda text: self._encode([text])[0],
            piece,
            self._opening,
            self._closing,
            self._config.target_length,
        )

    def texts(self, rows: list[list[int]]) -> list[str]:
        texts = self._tokenizer.batch_decode(
            rows, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return [text.strip() for text in texts]

    def _encode(self, texts: list[str]) -> list[list[int]]:
        return self._tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, verbose=False
        )["input_ids"]

    def _source_ids(self, example: Example) -> tuple[list[int], list[list[int]]]:
        asked = _CONCEPTS.format(", ".join(example.concepts)) if example.concepts else example.text
        asked += example.constraints.in_words()
        query, *passages = self._encode(
            [asked, *(_PASSAGE.format(p.text) for p in example.passages)]
        )
        return query, passages

    def _pieces(self, example: Example) -> tuple[list[list[int]], int, bool]:
        query, passages = self._source_ids(example)
        room = self._config.source_length - len(self._opening) - len(self._closing)
        apart = self._config.passages_apart
        query, passages, truncated = fit_source(example, query, passages, room, apart=apart)
        bodies = passage_groups(passages, apart)
        pieces = [[*self._opening, *query, *body, *self._closing] for body in bodies]
        return pieces, len(passages), truncated


def _padded(rows: Sequence[Sequence[int]], value: int) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, value)
