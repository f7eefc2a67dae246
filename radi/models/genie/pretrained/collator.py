"""Examples to tensors for a `genie` from an encoder-decoder, with the noise of a wave."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from radi.data.records import Example
from radi.models.base import Batch
from radi.models.generator import source_characters
from radi.models.genie.pretrained.backbone import Settings
from radi.models.genie.subwords import END, Source, SubwordCollator, padded
from radi.models.source import UNUSED, packed

_WAVES = (2, 2, 2, 3, 3, 3, 4, 4, 6, 8, None)
"""The widths that training draws from. None is one time for the whole sentence."""
_OLDEST_TIME = 1.3
"""In positions. Above 1, since a step may move the wave by more than one."""
_SHARE_WITH_A_LENGTH = 0.1
_SIMILAR_SOURCE_CHARACTERS = 64


class Collator(SubwordCollator):
    prompt = "Write a sentence with these words: {}."
    separator = ", "
    _settings: Settings

    def __init__(self, tokenizer: Tokenizer, settings: Settings, counts: Tensor) -> None:
        size = settings.architecture
        super().__init__(tokenizer, settings, counts, size.opening, size.end_id, [size.start_id])

    def padded_length(self, example: Example) -> int:
        """Sorts by the source's rough length, and then by the target's."""
        source = source_characters(example) // _SIMILAR_SOURCE_CHARACTERS
        return source * 1000 + len(example.references[0])

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        sources = list(map(self._source, examples))
        targets = [self.target_ids(example.references[0]) for example in examples]
        # One vocabulary for the whole batch: one for each example would give its target away.
        index = self._index(chain(*(source.usable_tokens() for source in sources), *targets))
        ids = padded([[index[token] for token in target] for target in targets], END)
        lengths = torch.tensor(list(map(len, targets)))
        rng = np.random.default_rng(seed)
        blocks, times = self._waves(ids.shape[1], len(examples), rng)
        noise = rng.standard_normal((*times.shape, self._settings.embedding_width), np.float32)
        own = {
            "targets": ids,
            "read": torch.arange(ids.shape[1]) < lengths[:, None],
            "denoised": blocks <= blocks[lengths - 1, None],
            "lengths": lengths * torch.from_numpy(rng.random(len(ids)) < _SHARE_WITH_A_LENGTH),
            "times": times,
            "noise": torch.from_numpy(noise),
        }
        shared = {
            "blocks": blocks,
            # In a block of two, the first position's prior is the next-token prediction already.
            "self_conditioned": bool(rng.random() < 0.5 and blocks.bincount().max() > 2),
            "read_count": int(own["read"].sum()),
            "denoised_count": self._settings.noise_draws * int(own["denoised"].sum()),
        }
        return [
            shared
            | self._source_batch(sources[part], index)
            | {name: values[part] for name, values in own.items()}
            for part in parts
        ]

    def _waves(self, length: int, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Blocks (length,), each one moment of a wave, and times (count, draws, length)."""
        width = _WAVES[rng.integers(len(_WAVES))]
        positions = np.arange(length)
        shape = (count, self._settings.noise_draws, length)
        if width is None:
            blocks = np.zeros_like(positions)
            times = rng.random((*shape[:2], 1)).repeat(length, axis=-1)
        else:
            blocks, within = np.divmod(positions + rng.integers(width), width)
            times = (within + _OLDEST_TIME * rng.random(shape)[..., blocks]) / width
        return torch.from_numpy(blocks), torch.from_numpy(times).float().clamp(max=1)

    def _source_batch(self, sources: Sequence[Source], index: dict[int, int]) -> Batch:
        most = max(1, *(len(source.concepts) for source in sources))
        is_form = torch.zeros(len(sources), most, len(index))
        for row, source in enumerate(sources):
            for concept, spellings in enumerate(source.concepts):
                is_form[row, concept, [index[self._first_piece(ids)] for ids in spellings]] = 1
        weights = [
            [w for w, ids in zip(s.weights, [s.query, *s.passages], strict=False) for _ in ids]
            for s in sources
        ]
        tokens = [[index[token] for token in source.tokens()] + [END] for source in sources]
        vocabulary = torch.tensor(list(index))
        return {
            **self._encoder_inputs(sources),
            "vocabulary": vocabulary,
            "closes": (vocabulary == self._end) | (vocabulary == self._full_stop),
            "source": padded(tokens, END),
            "source_weights": padded([[*row, 0.0] for row in weights], 0),
            "is_form": is_form,
            "passages_read": torch.tensor([len(source.passages) for source in sources]),
            "truncated": torch.tensor([source.truncated for source in sources]),
        }

    def _encoder_inputs(self, sources: Sequence[Source]) -> Batch:
        if not self._settings.passages_apart:
            return {"source_ids": padded([[*s.tokens(), self._end] for s in sources], UNUSED)}
        pieces = [[[*s.query, *ids, self._end] for ids in s.passages or [[]]] for s in sources]
        ids, positions = packed(pieces)
        return {"source_ids": ids, "source_positions": positions}
