"""Examples to tensors, over the part of the vocabulary that a batch can use.

`source_ids` are the tokenizer's ids. All other tokens are indices into the batch's `vocabulary`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from radi.data.records import Example
from radi.errors import RadiError
from radi.models.base import Batch
from radi.models.continuous.model import FREE, Canvas, CanvasCollator
from radi.models.continuous.tokenizer import token_ids
from radi.models.genie.pretrained.settings import Settings
from radi.models.source import UNUSED, fit_source, packed, source_size
from radi.text.inflections import coverage, forms
from radi.text.words import write_sentence

END = 0
"""The index of the token that ends a sentence, and pads it."""
_PROMPT = "Write a sentence with these words: {}."
_WAVES = (2, 2, 2, 3, 3, 3, 4, 4, 6, 8, None)
"""The widths that training draws from. None is one time for the whole sentence."""
_OLDEST_TIME = 1.3
"""In positions. Above 1, since a step may move the wave by more than one."""
_SHARE_WITH_A_LENGTH = 0.1
_SIMILAR_SOURCE_CHARACTERS = 64


class Source(NamedTuple):
    query: list[int]
    passages: list[list[int]]
    truncated: bool
    weights: list[float]
    """For the query and each passage: how much its phrases count as worth copying."""
    concepts: list[list[list[int]]]
    """The tokens of each form of each concept."""
    words: list[int]
    """The tokens of a free text's words by themselves."""

    def tokens(self) -> list[int]:
        return [*self.query, *chain(*self.passages)]

    def usable_tokens(self) -> list[int]:
        return [*self.tokens(), *chain(*chain(*self.concepts)), *self.words]


class Collator(CanvasCollator):
    def __init__(self, tokenizer: Tokenizer, settings: Settings, counts: Tensor) -> None:
        """`counts` are those of the tokens in the training targets."""
        self.tokenizer, self._settings, size = tokenizer, settings, settings.architecture
        self._opening, self._end = size.opening, size.end_id
        unknown = getattr(tokenizer.model, "unk_token", None) or "<unk>"
        self._special = {size.start_id, size.end_id, *size.opening, tokenizer.token_to_id(unknown)}
        commonest = counts.cpu().argsort(descending=True, stable=True)[: settings.common_tokens]
        self._full_stop = token_ids(tokenizer, "dog.")[-1]
        self._common = [
            *dict.fromkeys([self._end, *size.opening, self._full_stop, *commonest.tolist()])
        ]

    @property
    def longest_output(self) -> int:
        return self._settings.target_length - len(self._opening) - 1

    def padded_length(self, example: Example) -> int:
        """Sorts by the source's rough length, and then by the target's."""
        source = len(example.query) + sum(len(passage.text) for passage in example.passages)
        return source // _SIMILAR_SOURCE_CHARACTERS * 1000 + len(example.references[0])

    def target_ids(self, reference: str) -> list[int]:
        ids = self._target_tokens(reference)
        return [*self._opening, *ids[: self.longest_output], self._end]

    def lengths(self, example: Example) -> tuple[int, int]:
        query, passages = self._source_ids(example, self._passage_texts(example))
        size = source_size(query, passages, 0, self._settings.passages_apart)
        target, frame = self._target_tokens(example.references[0]), len(self._opening) + 1
        return size + frame, len(target) + frame

    def written(self, text: str) -> str:
        return self.text(self._encode(text)).strip()

    def join(self, words: Sequence[str]) -> str:
        return " ".join(words) if self._settings.verbatim else write_sentence(words)

    def text(self, ids: Iterable[int]) -> str:
        return self.tokenizer.decode([token for token in ids if token not in self._special])

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        sources = list(map(self._source, examples))
        targets = [self.target_ids(example.references[0]) for example in examples]
        # One vocabulary for the whole batch: one for each example would give its target away.
        index = self._index(chain(*(source.usable_tokens() for source in sources), *targets))
        ids = _padded([[index[token] for token in target] for target in targets], END)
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

    def sampling_batch(
        self, examples: Sequence[Example], candidates: int, canvases: Sequence[Canvas] = ()
    ) -> Batch:
        sources = list(map(self._source, examples))
        usable = [source.usable_tokens() for source in sources]
        fixed = list(map(self._canvas_ids, canvases))
        for row, ids in enumerate(fixed):
            usable[row // candidates] += [token for token in ids if token != FREE]
        index = self._index(chain(*usable))
        # Each example keeps to its own tokens, or its sentence would depend on its batch.
        allowed = torch.zeros(len(examples), len(index), dtype=torch.bool)
        for flags, tokens in zip(allowed, usable, strict=True):
            flags[[index[token] for token in chain(self._common, tokens)]] = True
        batch = self._source_batch(sources, index) | {"allowed": allowed}
        if canvases:
            length = self._settings.target_length
            rows = [[index.get(token, FREE) for token in ids] for ids in fixed]
            batch["fixed"] = torch.tensor([row + [END] * (length - len(row)) for row in rows])
            batch["lengths"] = torch.tensor(list(map(len, rows)))
            batch["starts_word"] = torch.tensor(list(map(self._starts_word, index)))
        return batch

    def _waves(self, length: int, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Blocks (length,), each one moment of a wave, and times (count, draws, length)."""
        width, positions = _WAVES[rng.integers(len(_WAVES))], np.arange(length)
        shape = (count, self._settings.noise_draws, length)
        if width is None:
            blocks, times = np.zeros_like(positions), rng.random((*shape[:2], 1)) + np.zeros(shape)
        else:
            blocks, within = np.divmod(positions + rng.integers(width), width)
            times = (within + _OLDEST_TIME * rng.random(shape)[..., blocks]) / width
        return torch.from_numpy(blocks), torch.from_numpy(times).float().clamp(max=1)

    def _target_tokens(self, reference: str) -> list[int]:
        return self._encode(self.join(reference.split()))

    def _passage_texts(self, example: Example) -> list[str]:
        return [self.join(passage.text.split()) for passage in example.passages]

    def _source_ids(self, example: Example, texts: list[str]) -> tuple[list[int], list[list[int]]]:
        asked = _PROMPT.format(", ".join(example.concepts)) if example.concepts else example.text
        return self._encode(asked), [self._encode(" " + text) for text in texts]

    def _source(self, example: Example) -> Source:
        concepts, settings, texts = example.concepts, self._settings, self._passage_texts(example)
        query, passages, truncated = fit_source(
            example,
            *self._source_ids(example, texts),
            room=settings.source_length - len(self._opening) - 1,
            apart=settings.passages_apart,
        )
        weights = [float(not concepts), *(coverage(concepts, text) ** 2 for text in texts)]
        spellings = [
            [
                *(text for form in forms(concept) for text in (" " + form, form.capitalize())),
                " " + concept,
            ]
            for concept in concepts
        ]
        tokens = [[ids for text in own if (ids := self._encode(text))] for own in spellings]
        # "[Zizzi" has other tokens than " Zizzi" and "Zizzi", which a target needs.
        words = re.findall(r"\w+", example.text) if settings.verbatim else []
        alone = [*self._encode(" ".join(["", *words])), *chain(*map(self._encode, words))]
        return Source([*self._opening, *query], passages, truncated, weights, tokens, alone)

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
        vocabulary = torch.tensor(list(index))
        return {
            **self._encoder_inputs(sources),
            "vocabulary": vocabulary,
            "closes": (vocabulary == self._end) | (vocabulary == self._full_stop),
            "source": _padded(
                [[index[token] for token in s.tokens()] + [END] for s in sources], END
            ),
            "source_weights": _padded([[*row, 0.0] for row in weights], 0),
            "is_form": is_form,
            "passages_read": torch.tensor([len(source.passages) for source in sources]),
            "truncated": torch.tensor([source.truncated for source in sources]),
        }

    def _encoder_inputs(self, sources: Sequence[Source]) -> Batch:
        if not self._settings.passages_apart:
            return {"source_ids": _padded([[*s.tokens(), self._end] for s in sources], UNUSED)}
        pieces = [[[*s.query, *ids, self._end] for ids in s.passages or [[]]] for s in sources]
        return dict(zip(("source_ids", "source_positions"), packed(pieces), strict=True))

    def _canvas_ids(self, canvas: Canvas) -> list[int]:
        ids = []
        for at, word in enumerate(canvas):
            spaced = " " if at and word and word[0].isalnum() else ""
            ids += self._encode(spaced + word) if word else [FREE]
        if len(ids) >= self.longest_output:
            raise RadiError(
                f"the template and its gaps take {len(ids)} tokens, but this model writes at most "
                f"{self.longest_output - 1}; shorten it, or set a lower sample.length"
            )
        return [*self._opening, *ids, self._full_stop, self._end]

    def _starts_word(self, token: int) -> bool:
        return self.tokenizer.decode([self._full_stop, token]).startswith(". ")

    def _first_piece(self, ids: list[int]) -> int:
        """The first that is more than a space."""
        return next((token for token in ids if self.tokenizer.decode([token]).strip()), ids[0])

    def _index(self, tokens: Iterable[int]) -> dict[int, int]:
        return {token: at for at, token in enumerate(dict.fromkeys(chain(self._common, tokens)))}

    def _encode(self, text: str) -> list[int]:
        """T5's vocabulary would match "</s>" in a user's text."""
        return [token for token in token_ids(self.tokenizer, text) if token != self._end]


def _padded(rows: Sequence[Sequence[float]], filler: int) -> Tensor:
    return pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=filler)
