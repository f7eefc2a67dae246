"""Examples to tensors over a small vocabulary that is put together for each batch."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch

from radi.data.records import Example
from radi.models.base import FREE, Batch, Canvas
from radi.models.pointer.lexicon import CODE_WIDTH, Lexicon
from radi.models.source import fit_source
from radi.text.inflections import forms
from radi.text.words import split_words

LOG_SNR_RANGE = (-4.6, -1.4)
"""Below this range a latent says nothing about its word, and above it the word is plain."""

CONCEPT, PADDING = -1, -2
"""Values of `segment`. A free-text source is 0, and the passages count from 1."""


class _Source(NamedTuple):
    query: list[str]
    passages: list[list[str]]
    truncated: bool
    concept_forms: list[tuple[str, ...]]

    def words(self) -> list[str]:
        return [*self.query, *chain(*self.passages)]

    def usable_words(self) -> list[str]:
        return [*self.words(), *chain(*self.concept_forms)]


class PointerCollator:
    def __init__(
        self,
        lexicon: Lexicon,
        common_words: int,
        source_length: int,
        target_length: int,
        noise_draws: int,
    ) -> None:
        self._lexicon = lexicon
        self._common = list(islice(lexicon.counts, common_words))
        self._source_length, self._target_length = source_length, target_length
        self._draws = noise_draws

    @property
    def longest_output(self) -> int:
        return self._target_length

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        sources = [self._fit(example) for example in examples]
        targets = [
            split_words(example.references[0])[: self._target_length] or ["."]
            for example in examples
        ]
        # One vocabulary for the whole batch: one for each example would give its target away.
        index = self._index(chain(*(source.usable_words() for source in sources), *targets))
        target_ids = _padded([[index[word] for word in target] for target in targets], 0)
        rng = np.random.default_rng(seed)
        shape = (len(examples), self._draws)
        strata = rng.permutation(np.prod(shape)).reshape(shape) + rng.random(shape)
        log_snr = np.interp(strata, (0, strata.size), LOG_SNR_RANGE).astype(np.float32)
        noise = rng.standard_normal((*shape, target_ids.shape[1], CODE_WIDTH), dtype=np.float32)
        shared = self._lexicon.tensors(list(index)) | {
            "example_count": len(examples),
            "word_count": self._draws * sum(map(len, targets)),
            "self_condition": bool(rng.integers(2)),
        }
        own = {
            "targets": torch.from_numpy(target_ids),
            "lengths": torch.tensor([len(target) for target in targets]),
            "log_snr": torch.from_numpy(log_snr),
            "noise": torch.from_numpy(noise),
        }
        return [
            shared
            | _source_tensors(sources[part], index)
            | {name: value[part] for name, value in own.items()}
            for part in parts
        ]

    def sampling_batch(
        self, examples: Sequence[Example], candidates: int, canvases: Sequence[Canvas] = ()
    ) -> Batch:
        sources = [self._fit(example) for example in examples]
        usable = [source.usable_words() for source in sources]
        for row, canvas in enumerate(canvases):
            usable[row // candidates] += [word.lower() for word in canvas if word]
        index = self._index(chain(*usable))
        # Each example keeps to its own words, or its sentence would depend on its batch.
        allowed = torch.zeros(len(examples), len(index), dtype=torch.bool)
        allowed[:, : len(self._common)] = True
        for flags, words in zip(allowed, usable, strict=True):
            flags[[index[word] for word in words]] = True
        own = {"words": list(index), "allowed": allowed, "candidates": candidates}
        if canvases:
            ids = [[index[w.lower()] if w else FREE for w in canvas] for canvas in canvases]
            own["fixed"] = torch.from_numpy(_padded(ids, FREE)).unflatten(0, (-1, candidates))
            own["lengths"] = torch.tensor(list(map(len, ids))).view(-1, candidates)
        return self._lexicon.tensors(list(index)) | _source_tensors(sources, index) | own

    def _fit(self, example: Example) -> _Source:
        concepts = [word for concept in example.concepts for word in split_words(concept)]
        query = concepts or split_words(example.text) or ["."]
        passages = [split_words(passage.text) for passage in example.passages]
        fitted = fit_source(example, query, passages, self._source_length)
        return _Source(*fitted, [forms(concept) for concept in concepts])

    def _index(self, words: chain[str]) -> dict[str, int]:
        return {word: at for at, word in enumerate(dict.fromkeys(chain(self._common, words)))}


def _source_tensors(sources: Sequence[_Source], index: dict[str, int]) -> Batch:
    most_concepts = max(1, *(len(source.concept_forms) for source in sources))
    is_form = np.zeros((len(sources), most_concepts, len(index)), dtype=np.float32)
    for row, source in enumerate(sources):
        for concept, spellings in enumerate(source.concept_forms):
            is_form[row, concept, [index[word] for word in spellings]] = 1
    columns = [zip(*_describe_positions(source), strict=True) for source in sources]
    segments, places, places_from_end, coverages = zip(*columns, strict=True)
    ids = [[index[word] for word in source.words()] for source in sources]
    return {
        "source": torch.from_numpy(_padded(ids, 0)),
        "segment": torch.from_numpy(_padded(segments, PADDING)),
        "place": torch.from_numpy(_padded(places, 0)),
        "place_from_end": torch.from_numpy(_padded(places_from_end, 0)),
        "passage_coverage": torch.from_numpy(_padded(coverages, 0, np.float32)),
        "is_form": torch.from_numpy(is_form),
        "passages_read": torch.tensor([len(source.passages) for source in sources]),
        "truncated": torch.tensor([source.truncated for source in sources]),
    }


def _describe_positions(source: _Source) -> list[tuple[int, int, int, float]]:
    """Each source word's segment, its place from either end, and its segment's concept coverage."""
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
