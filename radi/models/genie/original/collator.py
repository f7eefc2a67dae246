"""Examples to token batches, and token ids back to words."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

import torch
from tokenizers import Tokenizer
from torch import Tensor

from radi.config.schema import Config
from radi.data.order import Order, RandomOrder
from radi.data.records import Example
from radi.diffusion.samplers import RowNoise
from radi.models.base import Batch
from radi.models.continuous.model import SamplingCollator
from radi.models.continuous.tokenizer import CLS, MASK, PAD, SEP, TokenCache, is_verbatim, token_ids
from radi.models.genie.constraints import in_tokens
from radi.models.genie.original.settings import Settings
from radi.models.patterns import Spelling
from radi.models.source import UNUSED, fit_source, packed, passage_groups, source_size
from radi.runs.fingerprint import derive_seed
from radi.tasks.training_data import TrainingData
from radi.text.words import join_verbatim

_NOT_A_WORD = re.compile(r"\[\w+\]")


class Source(NamedTuple):
    pieces: list[list[int]]
    """Each is encoded by itself. There is one, unless passages are read apart."""
    passages_read: int
    truncated: bool


class PairCollator(SamplingCollator):
    """`[CLS] query [SEP] passage [SEP] ...` is the source of `[CLS] reference [SEP] [PAD] ...`."""

    def __init__(
        self, tokenizer: Tokenizer, settings: Settings, cache: TokenCache | None = None
    ) -> None:
        self.tokenizer, self.settings, self._cache = tokenizer, settings, cache
        special = [tokenizer.token_to_id(token) for token in (PAD, CLS, SEP, MASK)]
        self.pad, self.cls, self.sep, self.mask = cast("list[int]", special)

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        return [self._training_part(examples, seed, range(len(examples))[part]) for part in parts]

    @property
    def longest_output(self) -> int:
        return self.settings.target_length - len(self._framed([]))

    def padded_length(self, example: Example) -> int:
        return sum(map(len, self._source(example).pieces))

    def lengths(self, example: Example) -> tuple[int, int]:
        query, target = self._encode(example.query), self._encode(example.references[0])
        passages = [self._encode(passage.text) for passage in example.passages]
        size = source_size(query, passages, 1, self.settings.passages_apart)
        return size + 2, len(self._framed(target))

    def written(self, text: str) -> str:
        return join_verbatim(self.words(self._encode(text)))

    def join(self, words: Sequence[str]) -> str:
        return join_verbatim(words) if is_verbatim(self.tokenizer) else super().join(words)

    def sampling_batch(
        self, examples: Sequence[Example], candidates: int, lengths: Sequence[Sequence[int]] = ()
    ) -> Batch:
        batch = self._source_batch(list(map(self._source, examples))) | {"collator": self}
        if any(example.constraints for example in examples):
            batch["constraints"] = in_tokens(examples, self.spelling, candidates, lengths)
        return batch

    @cached_property
    def spelling(self) -> Spelling:
        def piece(token: int) -> str:
            text = self.tokenizer.id_to_token(token) or ""
            return text[2:] if text.startswith("##") else " " + text

        frame = self._framed([])
        return Spelling(self._encode, piece, frame[:1], frame[1:], self.settings.target_length)

    def words(self, ids: Sequence[int]) -> list[str]:
        """Whole words: pieces are joined, and tokens such as [PAD] are left out."""
        if self.sep in ids and not self.settings.imported:
            ids = ids[: ids.index(self.sep)]
        words: list[str] = []
        for piece in map(self.tokenizer.id_to_token, ids):
            if not piece or _NOT_A_WORD.fullmatch(piece):
                continue
            if piece.startswith("##") and words:
                words[-1] += piece[2:]
            else:
                words.append(piece.removeprefix("##"))
        return words

    def _training_part(self, examples: Sequence[Example], seed: int, positions: range) -> Batch:
        seeds = [derive_seed(seed, position) for position in positions]
        generators = [random.Random(row_seed) for row_seed in seeds]
        pairs = [
            self._pair(examples[position], generator)
            for position, generator in zip(positions, generators, strict=True)
        ]
        shape = (self.settings.target_length, self.settings.embedding_width)
        noise, draws = RowNoise(seeds), range(self.settings.noise_draws)
        embedding_noise = noise.draw(*shape)
        uniform = [generator.random() for generator in generators for _ in draws]
        return {
            **self._source_batch([source for source, _ in pairs]),
            "target_ids": self._padded([target for _, target in pairs], shape[0]),
            "embedding_noise": embedding_noise,
            "diffusion_noise": torch.stack([noise.draw(*shape) for _ in draws], 1).flatten(0, 1),
            # Not yet timesteps: loaders run ahead of the losses that decide those.
            "uniform": torch.tensor(uniform, dtype=torch.float64),
            "global_size": len(examples) * len(draws),
        }

    def _pair(self, example: Example, generator: random.Random) -> tuple[Source, list[int]]:
        target = self._encode(example.references[0])[: self.longest_output]
        return self._source(example), self._framed(target)

    def _framed(self, target: list[int]) -> list[int]:
        return [self.cls, *target, self.sep]

    def _source(self, example: Example) -> Source:
        query, passages, truncated = fit_source(
            example,
            self._encode(example.query),
            [self._encode(passage.text) for passage in example.passages],
            room=self.settings.source_length - 2,
            separator=1,
            apart=self.settings.passages_apart,
        )
        closed = [[*ids, self.sep] for ids in passages]
        groups = passage_groups(closed, self.settings.passages_apart)
        pieces = [[self.cls, *query, self.sep, *ids] for ids in groups]
        return Source(pieces, len(passages), truncated)

    def _source_batch(self, sources: list[Source]) -> Batch:
        fitted = {
            "passages_read": torch.tensor([source.passages_read for source in sources]),
            "truncated": torch.tensor([source.truncated for source in sources]),
        }
        if self.settings.passages_apart:
            ids, positions = packed([source.pieces for source in sources])
            return fitted | {
                "source_ids": ids.masked_fill(ids == UNUSED, self.pad),
                "source_positions": positions,
                "source_mask": (ids != UNUSED).flatten(1),
            }
        rows = [source.pieces[0] for source in sources]
        lengths = list(map(len, rows))
        # Where padding is visible, its amount must be the same in every batch.
        length = self.settings.source_length if self.settings.imported else max(lengths)
        return fitted | {
            "source_ids": self._padded(rows, length),
            "source_mask": torch.arange(length) < torch.tensor(lengths)[:, None],
        }

    def _encode(self, text: str) -> list[int]:
        cached = self._cache.get(text) if self._cache else None
        return cached or token_ids(self.tokenizer, text)

    def _padded(self, rows: list[list[int]], length: int) -> Tensor:
        return torch.tensor([row + [self.pad] * (length - len(row)) for row in rows])


class ParagraphCollator(PairCollator):
    """Continuous paragraph denoise: one [MASK] stands for 30% of a text, which is the target."""

    def order(self, config: Config, data: TrainingData, examples: Sequence[Example]) -> Order:
        return RandomOrder(examples, config)

    def _pair(self, example: Example, generator: random.Random) -> tuple[Source, list[int]]:
        tokens = self._encode(example.query)
        # The longest paragraph whose span still fits the target.
        longest = min(self.settings.source_length, (10 * self.settings.target_length + 9) // 3)
        first = generator.randint(0, max(len(tokens) - longest, 0))
        window = tokens[first : first + longest]
        size = max(3 * len(window) // 10, 1)
        start = generator.randrange(max(len(window) - size, 1))
        ids = [*window[:start], self.mask, *window[start + size :]]
        return Source([ids], 0, len(tokens) > longest), window[start : start + size]

    def _framed(self, target: list[int]) -> list[int]:
        return target

    def _source(self, example: Example) -> Source:
        """The gap is at the first "[MASK]" of the text, or else at its end."""
        before, _, after = example.query.partition(MASK)
        head = self._encode(before)
        ids = [*head, self.mask, *self._encode(after)]
        room = self.settings.source_length
        first = max(min(len(head) - room // 2, len(ids) - room), 0)
        return Source([ids[first : first + room]], 0, len(ids) > room)
