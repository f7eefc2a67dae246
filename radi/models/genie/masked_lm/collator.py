"""Examples to unpadded tokens: the query, the passages, and the target.

Positions are those of `start target end ... end query end passages end`.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from radi.data.records import Example
from radi.diffusion.timesteps import stratified_times
from radi.models.base import Batch
from radi.models.genie.masked_lm.attention import Layout
from radi.models.genie.masked_lm.backbone import Settings
from radi.models.genie.subwords import END, Source, SubwordCollator, padded

FIRST_TIME, LAST_TIME = 0.85, 0.15
"""Above these times no token can be read off its latent, and below them all can."""


class Collator(SubwordCollator):
    first_space = " "
    _settings: Settings

    def __init__(self, tokenizer: Tokenizer, settings: Settings, counts: Tensor) -> None:
        special = [settings.start_id, settings.mask_id]
        super().__init__(tokenizer, settings, counts, [], settings.end_id, special)

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        sources, draws = list(map(self._source, examples)), self._settings.noise_draws
        targets = [self.target_ids(example.references[0]) for example in examples]
        # One vocabulary for the whole batch: one for each example would give its target away.
        index = self._index(chain(*(source.usable_tokens() for source in sources), *targets))
        rng = np.random.default_rng(seed)
        uniform = torch.from_numpy(rng.random(len(examples)))
        times = stratified_times(uniform, draws, FIRST_TIME, LAST_TIME)
        width, share = self._settings.embedding_width, self._settings.draft_share
        noise = [rng.standard_normal((draws, len(ids), width), np.float32) for ids in targets]
        drafted = [rng.random((draws, len(ids))) < share for ids in targets]
        shared = {
            "token_count": max(draws * sum(len(ids) - 1 for ids in targets), 1),
            "example_count": len(examples),
        }
        return [
            shared
            | self._source_batch(sources[part], index)
            | Layout.of([[len(ids)] for ids in targets[part]]).named("target")
            | {
                "targets": torch.tensor([index[token] for token in chain(*targets[part])]),
                "lengths": torch.tensor(list(map(len, targets[part]))),
                "times": times[:, part].contiguous(),
                "noise": torch.from_numpy(np.concatenate(noise[part], axis=1)),
                "drafted": torch.from_numpy(np.concatenate(drafted[part], axis=1)),
            }
            for part in parts
        ]

    def _source_batch(self, sources: Sequence[Source], index: dict[int, int]) -> Batch:
        vocabulary = torch.tensor(list(index))
        return {
            **self._encoder_inputs(sources),
            **self._phrases(sources, index),
            "vocabulary": vocabulary,
            "forms": self._forms(sources, index),
            "passages_read": torch.tensor([len(source.passages) for source in sources]),
            "truncated": torch.tensor([source.truncated for source in sources]),
        }

    def _encoder_inputs(self, sources: Sequence[Source]) -> Batch:
        settings, end = self._settings, self._end
        segments, positions = [], list[int]()
        for source in sources:
            query = [end, *source.query, end]
            texts = source.passages if settings.passages_apart else [[*chain(*source.passages)]]
            passages = [[settings.start_id, *ids, end] for ids in texts or [[]]]
            segments.append([query, *passages])
            after_query = settings.target_length + len(query)
            positions += range(settings.target_length, after_query)
            for ids in passages:
                positions += [0, *range(after_query, after_query + len(ids) - 1)]
        return {
            "source_ids": torch.tensor([*chain(*chain(*segments))]),
            "source_positions": torch.tensor(positions),
            **Layout.of([list(map(len, own)) for own in segments]).named("source"),
        }

    def _forms(self, sources: Sequence[Source], index: dict[int, int]) -> Tensor:
        """(examples, concepts, forms): the first token of each concept's forms, or END."""
        firsts = [
            [sorted({index[self._first_piece(ids)] for ids in own}) for own in source.concepts]
            for source in sources
        ]
        most = max(map(len, chain(*firsts)), default=0)
        forms = np.full((len(sources), max(1, *map(len, firsts)), max(most, 1)), END)
        for row, concepts in enumerate(firsts):
            for concept, tokens in enumerate(concepts):
                forms[row, concept, : len(tokens)] = tokens
        return torch.from_numpy(forms)

    def _phrases(self, sources: Sequence[Source], index: dict[int, int]) -> Batch:
        """What may be copied, with END between: the source, and forms of several tokens."""
        tokens, weights, spelled, firsts = [], [], [], []
        for source in sources:
            texts = zip([source.query, *source.passages], source.weights, strict=False)
            forms = dict.fromkeys(tuple(ids) for ids in chain(*source.concepts) if len(ids) > 1)
            entries = [(END, 0.0, 0.0)]
            for ids, weight in texts:
                entries += [*((index[token], weight, 0.0) for token in ids), (END, weight, 0.0)]
            for form in forms:
                entries += [*((index[token], 0.0, 1.0) for token in form), (END, 0.0, 0.0)]
            own, own_weights, own_spelled = zip(*entries, strict=True)
            first: dict[int, int] = {}
            firsts.append([first.setdefault(token, at) for at, token in enumerate(own)])
            tokens.append(own)
            weights.append(own_weights)
            spelled.append(own_spelled)
        return {
            "phrases": padded(tokens, END),
            "phrase_weights": padded(weights, 0),
            "phrase_is_form": padded(spelled, 0),
            "phrase_firsts": padded(firsts, 0),
        }
