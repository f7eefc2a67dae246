"""Text to a pre-trained model's tokens, over the part of the vocabulary that a batch can use.

`source_ids` are the tokenizer's ids. All other tokens are indices into the batch's `vocabulary`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, takewhile
from typing import ClassVar, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from radi.data.records import Example
from radi.errors import RadiError
from radi.models.base import Batch
from radi.models.continuous.model import SamplingCollator
from radi.models.continuous.tokenizer import token_ids
from radi.models.genie.constraints import in_tokens
from radi.models.genie.family import Process
from radi.models.patterns import Spelling
from radi.models.source import fit_source, source_size
from radi.text.inflections import coverage, forms
from radi.text.words import write_sentence

END = 0
"""The index of the token that ends a sentence, and pads it."""
_COMMONEST, _RAREST = 2.0, 4.0
"""-log10 of a token's frequency, between which repeating it becomes a fault."""
_INHERITED_COUNTS = 20_000
"""The weight of the earlier targets, so that fine-tuning on a few keeps the common tokens."""


@dataclass(frozen=True)
class SubwordSettings(Process):
    pretrained: str
    revision: str | None
    embedding_width: int
    frozen_layers: int
    common_tokens: int
    verbatim: bool = field(default=False, kw_only=True)

    def refuse_above(self, limits: dict[str, int]) -> None:
        for key, most in limits.items():
            value = getattr(self, key.removeprefix("genie."))
            if value > most:
                raise RadiError(
                    f"model.{key}={value} is more than {self.pretrained} has room for; "
                    f"set it to {most} or less"
                )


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


class SubwordCollator(SamplingCollator):
    prompt: ClassVar[str] = "{}"
    separator: ClassVar[str] = " "
    """Between the concepts in the prompt."""
    first_space: ClassVar[str] = ""
    """Before a text. With a space, its first word has the tokens that it would have elsewhere."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        settings: SubwordSettings,
        counts: Tensor,
        opening: list[int],
        end: int,
        special: Iterable[int],
    ) -> None:
        """`counts` are those of the tokens in the training targets."""
        self.tokenizer, self._settings = tokenizer, settings
        self._opening, self._end = opening, end
        unknown = getattr(tokenizer.model, "unk_token", None) or "<unk>"
        self._special = {*special, end, *opening, tokenizer.token_to_id(unknown)}
        commonest = counts.cpu().argsort(descending=True, stable=True)[: settings.common_tokens]
        self._full_stop = token_ids(tokenizer, "dog.")[-1]
        self._common = [*dict.fromkeys([end, *opening, self._full_stop, *commonest.tolist()])]

    @property
    def longest_output(self) -> int:
        return self._settings.target_length - len(self._opening) - 1

    def target_ids(self, reference: str) -> list[int]:
        ids = self._target_tokens(reference)
        return [*self._opening, *ids[: self.longest_output], self._end]

    def lengths(self, example: Example) -> tuple[int, int]:
        query, passages = self._source_ids(example, self._passage_texts(example))
        size = source_size(query, passages, 0, self._settings.passages_apart)
        target = self._target_tokens(example.references[0])
        frame = len(self._opening) + 1
        return size + frame, len(target) + frame

    def written(self, text: str) -> str:
        return self.text(self._encode(text)).strip()

    def join(self, words: Sequence[str]) -> str:
        return " ".join(words) if self._settings.verbatim else write_sentence(words)

    def text(self, ids: Iterable[int]) -> str:
        return self.tokenizer.decode([token for token in ids if token not in self._special])

    def token_counts(self, examples: Sequence[Example], earlier: Tensor) -> Tensor:
        """How often the targets have each token, with a share of the `earlier` targets' counts."""
        references = (reference for example in examples for reference in example.references)
        ids = torch.tensor([*chain.from_iterable(map(self.target_ids, references))])
        inherited = earlier * (_INHERITED_COUNTS / earlier.sum().clamp(min=_INHERITED_COUNTS))
        return ids.long().bincount(minlength=len(earlier)) + inherited

    def words(self, ids: Iterable[int]) -> list[str]:
        """Up to the end token."""
        return self.text(takewhile(lambda token: token != self._end, ids)).split()

    @cached_property
    def spelling(self) -> Spelling:
        def piece(token: int) -> str:
            return self.text([self._full_stop, token]).removeprefix(".")

        longest = self._settings.target_length
        return Spelling(self._encode, piece, self._opening, [self._end], longest, self.first_space)

    def sampling_batch(
        self, examples: Sequence[Example], candidates: int, lengths: Sequence[Sequence[int]] = ()
    ) -> Batch:
        sources = list(map(self._source, examples))
        usable = [source.usable_tokens() for source in sources]
        constraints = []
        if any(example.constraints for example in examples):
            constraints = in_tokens(examples, self.spelling, candidates, lengths)
            usable = [[*own, *one.tokens()] for own, one in zip(usable, constraints, strict=True)]
        index = self._index(chain(*usable))
        # Each example keeps to its own tokens, or its sentence would depend on its batch.
        allowed = torch.zeros(len(sources), len(index), dtype=torch.bool)
        allowed[:, : len(self._common)] = True
        for flags, tokens in zip(allowed, usable, strict=True):
            flags[[index[token] for token in tokens]] = True
        own = {"collator": self, "allowed": allowed, "constraints": constraints}
        return self._source_batch(sources, index) | own

    def _source_batch(self, sources: Sequence[Source], index: dict[int, int]) -> Batch:
        raise NotImplementedError

    def _target_tokens(self, reference: str) -> list[int]:
        return self._encode(self.first_space + self.join(reference.split()))

    def _passage_texts(self, example: Example) -> list[str]:
        return [self.join(passage.text.split()) for passage in example.passages]

    def _source_ids(self, example: Example, texts: list[str]) -> tuple[list[int], list[list[int]]]:
        listed = self.prompt.format(self.separator.join(example.concepts))
        asked = self.first_space + (listed if example.concepts else example.text)
        return self._encode(asked), [self._encode(" " + text) for text in texts]

    def _source(self, example: Example) -> Source:
        concepts, settings = example.concepts, self._settings
        texts = self._passage_texts(example)
        query, passages, truncated = fit_source(
            example,
            *self._source_ids(example, texts),
            room=settings.source_length - len(self._opening) - 1,
            apart=settings.passages_apart,
        )
        weights = [float(not concepts), *(coverage(concepts, text) ** 2 for text in texts)]
        tokens = list(map(self._spellings, concepts))
        # "[Zizzi" has other tokens than " Zizzi" and "Zizzi", which a target needs.
        words = re.findall(r"\w+", example.text) if settings.verbatim else []
        alone = [*self._encode(" ".join(["", *words])), *chain(*map(self._encode, words))]
        return Source([*self._opening, *query], passages, truncated, weights, tokens, alone)

    def _spellings(self, concept: str) -> list[list[int]]:
        """The tokens of each form, within a sentence and at its start."""
        texts = []
        for form in forms(concept):
            texts += [" " + form, self.first_space + form.capitalize()]
        return [ids for ids in map(self._encode, [*texts, " " + concept]) if ids]

    def _first_piece(self, ids: list[int]) -> int:
        """The first that is more than a space."""
        return next((token for token in ids if self.tokenizer.decode([token]).strip()), ids[0])

    def _index(self, tokens: Iterable[int]) -> dict[int, int]:
        return {token: at for at, token in enumerate(dict.fromkeys(chain(self._common, tokens)))}

    def _encode(self, text: str) -> list[int]:
        """T5's vocabulary would match "</s>" in a user's text."""
        return [token for token in token_ids(self.tokenizer, text) if token != self._end]


def frequencies(counts: Tensor, vocabulary: Tensor) -> Tensor:
    return (counts[vocabulary] + 0.1) / (counts.sum() + 1)


def rarity(frequency: Tensor) -> Tensor:
    """From 0, for a token that a sentence may repeat, to 1."""
    return ((-frequency.log10() - _COMMONEST) / (_RAREST - _COMMONEST)).clamp(0, 1)


def padded(rows: Sequence[Sequence[float]], filler: int) -> Tensor:
    return pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=filler)
