"""Examples as tensors for `pointer`, with the noise levels that it trains and samples at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import torch

from radi.config.model import PointerConfig
from radi.data.records import Example
from radi.diffusion.schedule import Level
from radi.errors import RadiError
from radi.models.base import Batch
from radi.models.continuous.model import SamplingCollator
from radi.models.pointer.canvases import FREE, canvas_for
from radi.models.pointer.lexicon import CODE_WIDTH, END, Lexicon
from radi.models.source import fit_source, packed, source_size
from radi.runs.fingerprint import derive_seed
from radi.text.inflections import forms
from radi.text.words import join_verbatim, split_verbatim, split_words

LOG_SNR_RANGE = (-4.6, -1.4)
"""Below this range a latent says nothing about its word, and above it the word is plain."""
_HEAD_START = 1.0
"""In log SNR. Words that settle at the same moment can each assume that the other differs."""
END_ID = 0
_SHARE_WITH_A_LENGTH, _SHARE_WITH_FIXED_WORDS = 0.25, 0.15
_MOST_FIXED_WORDS = 4

CONCEPT, PADDING = -1, -2
"""Values of `segment`. A free-text source is 0, and the passages count from 1."""


def staggered(log_snr: np.ndarray, block: int) -> np.ndarray:
    """(..., block): the levels of a block's positions, around each of `log_snr`."""
    offsets = _HEAD_START * ((block - 1) / 2 - np.arange(block))
    return (log_snr[..., None] + offsets).astype(np.float32)


def sampling_levels(steps: int, block: int, device: torch.device) -> list[Level]:
    """Noisiest first. Each holds a column (block, 1)."""
    log_snr = torch.from_numpy(staggered(np.linspace(*LOG_SNR_RANGE, steps), block))
    return [Level.from_snr(snr) for snr in log_snr.to(device).exp()[..., None]]


@dataclass
class Architecture:
    size: PointerConfig
    source_length: int
    target_length: int
    dropout: float
    vector_width: int
    frozen_vectors: bool
    passages_apart: bool = False
    verbatim: bool = False


class _Source(NamedTuple):
    query: list[str]
    passages: list[list[str]]
    truncated: bool
    concept_forms: list[tuple[str, ...]]

    def words(self) -> list[str]:
        return [*self.query, *chain(*self.passages)]

    def usable_words(self) -> list[str]:
        return [*self.words(), *chain(*self.concept_forms)]

    def pieces(self) -> list[list[int]]:
        """The positions of the query together with those of each passage."""
        query = range(len(self.query))
        spans = pairwise(accumulate(map(len, self.passages), initial=len(query)))
        return [[*query, *range(*span)] for span in spans] or [list(query)]


class PointerCollator(SamplingCollator):
    def __init__(self, lexicon: Lexicon, shape: Architecture) -> None:
        self._lexicon, self._shape = lexicon, shape
        self._split = split_verbatim if shape.verbatim else split_words
        self._common = list(dict.fromkeys([END, *islice(lexicon.counts, shape.size.common_words)]))

    @property
    def longest_output(self) -> int:
        return self._shape.target_length

    def lengths(self, example: Example) -> tuple[int, int]:
        size = source_size(*self._source_words(example), 0, self._shape.passages_apart)
        return size, len(self._split(example.references[0]))

    def join(self, words: Sequence[str]) -> str:
        return join_verbatim(words) if self._shape.verbatim else super().join(words)

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        sources = [self._fit(example) for example in examples]
        targets = [
            [*self._split(example.references[0])[: self._shape.target_length], END]
            for example in examples
        ]
        # One vocabulary for the whole batch: one for each example would give its target away.
        index = self._index(chain(*(source.usable_words() for source in sources), *targets))
        rng = np.random.default_rng(seed)
        largest, draws = self._shape.size.block_words, self._shape.size.noise_draws
        block = int(rng.integers(min(2, largest), largest + 1))
        ids = _in_whole_blocks([[index[word] for word in target] for target in targets], block)
        positions = np.arange(ids.shape[1])
        lengths = np.array(list(map(len, targets)))[:, None]
        shape = (len(examples), draws, len(positions) // block)
        strata = rng.permutation(np.prod(shape)).reshape(shape) + rng.random(shape)
        log_snr = np.interp(strata, (0, strata.size), LOG_SNR_RANGE).astype(np.float32)
        own = {
            "targets": ids,
            "read": positions < lengths,
            "denoised": positions - positions % block < lengths,
            "fixed": np.where(_practice_canvases(positions, lengths, rng), ids, FREE),
            "log_snr": staggered(log_snr, block).reshape(*shape[:2], -1),
            "noise": rng.standard_normal(
                (*shape[:2], len(positions), CODE_WIDTH), dtype=np.float32
            ),
        }
        shared = self._lexicon.tensors(list(index)) | {
            "block": block,
            "read_count": int(own["read"].sum()),
            "denoised_count": draws * int(own["denoised"].sum()),
        }
        return [
            shared
            | _source_tensors(sources[part], index, self._shape.passages_apart)
            | {name: torch.from_numpy(value[part]) for name, value in own.items()}
            for part in parts
        ]

    def sampling_batch(
        self, examples: Sequence[Example], candidates: int, lengths: Sequence[Sequence[int]] = ()
    ) -> Batch:
        canvases = [
            canvas_for(example.constraints, words, derive_seed(number, example.query))
            for example, own in zip(examples, lengths, strict=False)
            for number, words in enumerate(own)
        ]
        most = self._shape.target_length
        if any(len(canvas) > most for canvas in canvases):
            raise RadiError(f"this model writes at most {most} words and marks; ask for fewer")
        sources = [self._fit(example) for example in examples]
        usable = [source.usable_words() for source in sources]
        for row, canvas in enumerate(canvases):
            usable[row // candidates] += [word.lower() for word in canvas if word]
        index = self._index(chain(*usable))
        # Each example keeps to its own words, or its sentence would depend on its batch.
        allowed = torch.zeros(len(examples), len(index), dtype=torch.bool)
        allowed[:, : len(self._common)] = True
        for flags, words, example in zip(allowed, usable, examples, strict=True):
            flags[[index[word] for word in words]] = True
            banned = example.constraints.banned_forms
            if banned:
                flags[[at for word, at in index.items() if word.lower() in banned]] = False
        own = {"words": list(index), "allowed": allowed, "canvases": canvases}
        if canvases:
            ids = [[index[w.lower()] if w else FREE for w in canvas] for canvas in canvases]
            ends = [END_ID] * self._shape.size.block_words
            fixed = _padded([row + ends for row in ids], END_ID)
            own["whole_words"] = torch.tensor([word[0].isalnum() and word != END for word in index])
            own["fixed"] = torch.from_numpy(fixed).unflatten(0, (-1, candidates))
        own |= _source_tensors(sources, index, self._shape.passages_apart)
        return self._lexicon.tensors(list(index)) | own

    def _source_words(self, example: Example) -> tuple[list[str], list[list[str]]]:
        passages = [self._split(passage.text) for passage in example.passages]
        return self._split(example.query) or ["."], passages

    def _fit(self, example: Example) -> _Source:
        concepts = [word for concept in example.concepts for word in self._split(concept)]
        query, passages = self._source_words(example)
        room, apart = self._shape.source_length, self._shape.passages_apart
        fitted = fit_source(example, concepts or query, passages, room, apart=apart)
        return _Source(*fitted, [forms(concept) for concept in concepts])

    def _index(self, words: chain[str]) -> dict[str, int]:
        return {word: at for at, word in enumerate(dict.fromkeys(chain(self._common, words)))}


def _in_whole_blocks(rows: list[list[int]], block: int) -> np.ndarray:
    ids = _padded(rows, END_ID)
    return np.pad(ids, ((0, 0), (0, -ids.shape[1] % block)), constant_values=END_ID)


def _practice_canvases(
    positions: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The positions that are given: some targets' ends, and a few of their words too."""
    uniform = rng.random(lengths.shape)
    first = rng.integers(lengths)
    last = first + rng.integers(_MOST_FIXED_WORDS, size=lengths.shape)
    span = (first <= positions) & (positions <= last)
    end = positions >= lengths - 1
    return (end & (uniform < _SHARE_WITH_A_LENGTH)) | (span & (uniform < _SHARE_WITH_FIXED_WORDS))


def _source_tensors(sources: Sequence[_Source], index: dict[str, int], apart: bool) -> Batch:
    most_concepts = max(1, *(len(source.concept_forms) for source in sources))
    is_form = np.zeros((len(sources), most_concepts, len(index)), dtype=np.float32)
    for row, source in enumerate(sources):
        for concept, spellings in enumerate(source.concept_forms):
            is_form[row, concept, [index[word] for word in spellings]] = 1
    columns = [zip(*_describe_positions(source), strict=True) for source in sources]
    segments, positions, positions_from_end, coverages = zip(*columns, strict=True)
    ids = [[index[word] for word in source.words()] for source in sources]
    tensors = {
        "source": torch.from_numpy(_padded(ids, 0)),
        "segment": torch.from_numpy(_padded(segments, PADDING)),
        "position": torch.from_numpy(_padded(positions, 0)),
        "position_from_end": torch.from_numpy(_padded(positions_from_end, 0)),
        "passage_coverage": torch.from_numpy(_padded(coverages, 0, np.float32)),
        "is_form": torch.from_numpy(is_form),
        "passages_read": torch.tensor([len(source.passages) for source in sources]),
        "truncated": torch.tensor([source.truncated for source in sources]),
    }
    if apart:
        tensors["apart"] = torch.stack(packed([source.pieces() for source in sources]))
    return tensors


def _describe_positions(source: _Source) -> list[tuple[int, int, int, float]]:
    """Each source word's segment, its position from either end, and its segment's coverage."""
    described = []
    for segment, words in enumerate([source.query, *source.passages]):
        if segment == 0 and source.concept_forms:
            described += [(CONCEPT, 0, 0, 0.0)] * len(words)
            continue
        present = set(words)
        covered = sum(not present.isdisjoint(spellings) for spellings in source.concept_forms)
        coverage = covered / max(len(source.concept_forms), 1)
        described += [(segment, at + 1, len(words) - at, coverage) for at in range(len(words))]
    return described


def _padded(rows: Sequence[Sequence[float]], filler: int, dtype: type = np.int64) -> np.ndarray:
    table: np.ndarray = np.full((len(rows), max(map(len, rows))), filler, dtype=dtype)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table
