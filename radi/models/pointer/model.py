"""The `pointer` family: its loss, and its side of the sampling loop."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from radi.config.model import ModelConfig, PointerConfig
from radi.console import notice
from radi.data.records import Example
from radi.diffusion.level import Level
from radi.diffusion.noise import RowNoise
from radi.errors import RadiError
from radi.models.base import FREE, Batch, DiffusionModel, Loss
from radi.models.pointer.beliefs import form_beliefs, probabilities
from radi.models.pointer.collator import LOG_SNR_RANGE, PointerCollator
from radi.models.pointer.denoiser import Denoiser
from radi.models.pointer.encoder import Source, SourceEncoder
from radi.models.pointer.lengths import LengthPredictor, candidate_lengths
from radi.models.pointer.lexicon import CODE_WIDTH, Lexicon, count_words
from radi.models.pointer.vectors import WordVectors, pretrained_table
from radi.models.tokenizer import pretrained_tokenizer, tokenizer_from_examples

_OWN_VECTOR_WIDTH = 128
_LENGTH_WEIGHT = 0.1
_SNR_OF_A_FIXED_WORD = 1.0


@dataclasses.dataclass
class Architecture:
    size: PointerConfig
    source_length: int
    target_length: int
    dropout: float
    vector_width: int
    frozen_vectors: bool


class _Sampling(NamedTuple):
    source: Source
    words: list[str]
    visible: Tensor  # (examples, candidates, length)
    previous: Tensor  # The last estimate's mean word vectors.
    fixed: Tensor | None  # The canvases' word ids.
    choice: Tensor | None = None


class PointerModel(DiffusionModel):
    family = "pointer"

    def __init__(self, shape: Architecture, counts: dict[str, int], tokenizer: Tokenizer) -> None:
        super().__init__()
        if shape.size.width % shape.size.heads:
            raise RadiError("model.pointer.width must be a multiple of model.pointer.heads")
        self.shape, self.tokenizer = shape, tokenizer
        self.lexicon = Lexicon(counts, tokenizer)
        pieces = tokenizer.get_vocab_size()
        self.vectors = WordVectors(pieces, shape.vector_width, shape.frozen_vectors)
        self.encoder = SourceEncoder(shape.size, shape.vector_width, len(counts), shape.dropout)
        self.length = LengthPredictor(shape.size.width, shape.target_length)
        self.denoiser = Denoiser(shape.size, shape.vector_width, shape.dropout)

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> PointerModel:
        pretrained = _pretrained(config.pretrained)
        tokenizer, table = pretrained or (tokenizer_from_examples(examples), None)
        shape = Architecture(
            config.pointer,
            config.source_length,
            config.target_length,
            config.dropout,
            vector_width=_OWN_VECTOR_WIDTH if table is None else table.shape[1],
            frozen_vectors=table is not None,
        )
        model = cls(shape, _target_counts(examples), tokenizer)
        if table is not None:
            model.vectors.table.copy_(table[: tokenizer.get_vocab_size()])
        return model

    @classmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> PointerModel:
        shape = description["architecture"]
        counts = zip(description["words"].split(), description["counts"].split(), strict=True)
        return cls(
            Architecture(**shape | {"size": PointerConfig(**shape["size"])}),
            {word: int(count) for word, count in counts},
            tokenizer,
        )

    def describe(self) -> dict[str, Any]:
        return {
            "architecture": dataclasses.asdict(self.shape),
            "words": " ".join(self.lexicon.counts),
            "counts": " ".join(map(str, self.lexicon.counts.values())),
        }

    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> PointerModel:
        """The word counts become those of `examples`; known words keep their learned bias."""
        size = dataclasses.replace(
            self.shape.size,
            common_words=config.pointer.common_words,
            noise_draws=config.pointer.noise_draws,
        )
        shape = dataclasses.replace(
            self.shape,
            size=size,
            source_length=config.source_length,
            target_length=config.target_length,
            dropout=config.dropout,
        )
        tuned = PointerModel(shape, _target_counts(examples), self.tokenizer)
        weights = self.state_dict()
        known = self.lexicon.tensors(list(tuned.lexicon.counts))["word_ids"]
        weights["encoder.word_bias"] = self.encoder.word_bias[F.pad(known, (1, 0))]
        lengths = torch.arange(shape.target_length).clamp(max=self.shape.target_length - 1)
        for name in ("length.network.2.weight", "length.network.2.bias"):
            weights[name] = weights[name][lengths]
        tuned.load_state_dict(weights)
        return tuned

    def collator(self) -> PointerCollator:
        shape = self.shape
        return PointerCollator(
            self.lexicon,
            shape.size.common_words,
            shape.source_length,
            shape.target_length,
            shape.size.noise_draws,
        )

    def blocks(self) -> list[nn.Module]:
        return [*self.encoder.layers, *self.denoiser.layers]

    def forward(self, batch: Batch) -> Loss:
        source = self.encoder(batch, self.vectors(batch))
        log_snr = batch["log_snr"]
        targets = batch["targets"][:, None].expand(-1, log_snr.shape[1], -1)
        visible = _within(batch["lengths"][:, None].expand_as(log_snr), targets.shape[-1])
        snr = log_snr.exp()[..., None, None]
        z = snr * source.codes[targets] + snr.sqrt() * batch["noise"]
        beliefs = form_beliefs(z, visible, source)
        previous = z.new_zeros(*visible.shape, self.shape.vector_width)
        if batch["self_condition"]:
            with torch.no_grad():
                first = self.denoiser(beliefs, log_snr, visible, previous, source)
                previous = probabilities(first) @ source.vectors
            # Autocast would reuse that pass's casts of the weights, which carry no gradient.
            torch.clear_autocast_cache()
        logits = self.denoiser(beliefs, log_snr, visible, previous, source)
        wanted = targets.masked_fill(~visible, -100).flatten()
        words = F.cross_entropy(logits.flatten(0, 2), wanted, reduction="sum")
        length_logits = self.length(source, batch["segment"])
        length = F.cross_entropy(length_logits, batch["lengths"] - 1, reduction="sum")
        terms = {"words": words / batch["word_count"], "length": length / batch["example_count"]}
        return Loss(terms["words"] + _LENGTH_WEIGHT * terms["length"], terms)

    def levels(self, steps: int) -> list[Level]:
        return [Level.from_snr(math.exp(at)) for at in np.linspace(*LOG_SNR_RANGE, steps)]

    def begin(
        self, batch: Batch, level: Level, noise: RowNoise, temperature: float
    ) -> tuple[Tensor, _Sampling]:
        source = self.encoder(batch, self.vectors(batch))
        lengths = batch.get("lengths")
        if lengths is None:
            lengths = candidate_lengths(self.length(source, batch["segment"]), batch["candidates"])
        longest = int(lengths.max())
        mean_code = source.log_prior.softmax(-1) @ source.codes
        x_t = (level.alpha * mean_code)[:, None, None].expand(*lengths.shape, longest, CODE_WIDTH)
        x_t = x_t.flatten(0, 1)
        if temperature:
            x_t = x_t + temperature * level.sigma * noise.like(x_t)
        previous = x_t.new_zeros(*lengths.shape, longest, self.shape.vector_width)
        visible = _within(lengths, longest)
        return x_t, _Sampling(source, batch["words"], visible, previous, batch.get("fixed"))

    def estimate(self, x_t: Tensor, level: Level, state: _Sampling) -> tuple[Tensor, _Sampling]:
        source, visible = state.source, state.visible
        z = (x_t * (level.alpha / level.sigma**2)).unflatten(0, visible.shape[:2])
        if state.fixed is not None:
            known = _SNR_OF_A_FIXED_WORD * source.codes[state.fixed]
            z = torch.where((state.fixed == FREE)[..., None], z, known)
        log_snr = x_t.new_full(visible.shape[:2], math.log(level.snr))
        beliefs = form_beliefs(z, visible, source)
        logits = self.denoiser(beliefs, log_snr, visible, state.previous, source)
        words = probabilities(logits)
        state = state._replace(previous=words @ source.vectors, choice=logits.argmax(-1))
        return (words @ source.codes).flatten(0, 1), state

    def read_words(self, x0: Tensor, state: _Sampling) -> list[list[str]]:
        assert state.choice is not None
        written = state.visible if state.fixed is None else state.visible & (state.fixed == FREE)
        rows = zip(state.choice.flatten(0, 1).cpu(), written.flatten(0, 1).cpu(), strict=True)
        return [[state.words[index] for index in ids[kept].tolist()] for ids, kept in rows]


def _within(lengths: Tensor, longest: int) -> Tensor:
    return torch.arange(longest, device=lengths.device) < lengths[..., None]


def _target_counts(examples: Sequence[Example]) -> dict[str, int]:
    return count_words(sentence for example in examples for sentence in example.references)


def _pretrained(name: str | None) -> tuple[Tokenizer, Tensor] | None:
    if name is None:
        return None
    try:
        return pretrained_tokenizer(name), pretrained_table(name)
    except RadiError as error:
        if Path(name).exists() or Path(name).is_absolute():
            raise
        notice(f"The model learns its own word vectors, since {error}")
        return None
