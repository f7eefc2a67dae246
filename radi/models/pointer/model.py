"""The `pointer` family: how it is put together, and its loss."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from radi.config.model import ModelConfig, PointerConfig
from radi.config.schema import SampleConfig
from radi.console import notice
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.base import Batch, Loss
from radi.models.continuous.model import Callback, Candidate, DiffusionModel
from radi.models.continuous.tokenizer import pretrained_tokenizer, tokenizer_from_examples
from radi.models.pointer.collator import Architecture, PointerCollator
from radi.models.pointer.denoiser import Denoiser, Latents, Prefix, log_probabilities
from radi.models.pointer.encoder import SourceEncoder, WordVectors, pretrained_table
from radi.models.pointer.layers import block_layout
from radi.models.pointer.lexicon import Lexicon, count_words
from radi.models.pointer.search import BlockSearch
from radi.models.pointer.warm_start import check_sizes, start_from_bert

_OWN_VECTOR_WIDTH = 128


class PointerModel(DiffusionModel):
    name = "pointer"
    steady_shapes = False
    follows = ("template", "length", "banned")
    denoiser: Denoiser

    def __init__(self, shape: Architecture, counts: dict[str, int], tokenizer: Tokenizer) -> None:
        super().__init__()
        if shape.size.width % shape.size.heads:
            raise RadiError("model.pointer.width must be a multiple of model.pointer.heads")
        self.shape, self.tokenizer = shape, tokenizer
        self.lexicon = Lexicon(counts, tokenizer)
        pieces = tokenizer.get_vocab_size()
        self.vectors = WordVectors(pieces, shape.vector_width, shape.frozen_vectors)
        self.encoder = SourceEncoder(shape.size, shape.vector_width, len(counts), shape.dropout)
        self.denoiser = Denoiser(shape.size, shape.vector_width, shape.dropout)

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> PointerModel:
        if config.pointer.pretrained_layers:
            check_sizes(config.pretrained, config.pointer)
        pretrained = _pretrained(config.pretrained, needed=config.pointer.pretrained_layers)
        tokenizer, table = pretrained or (tokenizer_from_examples(examples), None)
        shape = Architecture(
            config.pointer,
            config.source_length,
            config.target_length,
            config.dropout,
            vector_width=_OWN_VECTOR_WIDTH if table is None else table.shape[1],
            frozen_vectors=table is not None,
            passages_apart=config.passages_apart,
            verbatim=config.verbatim,
        )
        model = cls(shape, _target_counts(examples, shape.verbatim), tokenizer)
        if table is not None:
            model.vectors.table.copy_(table[: tokenizer.get_vocab_size()])
        if config.pointer.pretrained_layers and config.pretrained:
            start_from_bert(model.encoder, model.denoiser, config.pretrained)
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

    @property
    def target_length(self) -> int:
        return self.shape.target_length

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
            block_words=config.pointer.block_words,
            noise_draws=config.pointer.noise_draws,
        )
        shape = dataclasses.replace(
            self.shape,
            size=size,
            source_length=config.source_length,
            target_length=config.target_length,
            dropout=config.dropout,
            passages_apart=config.passages_apart,
            verbatim=config.verbatim,
        )
        tuned = PointerModel(shape, _target_counts(examples, shape.verbatim), self.tokenizer)
        weights = self.state_dict()
        known = self.lexicon.tensors(list(tuned.lexicon.counts))["word_ids"]
        weights["encoder.word_bias"] = self.encoder.word_bias[F.pad(known, (1, 0))]
        tuned.load_state_dict(weights)
        return tuned

    def collator(self) -> PointerCollator:
        return PointerCollator(self.lexicon, self.shape)

    def blocks(self) -> list[nn.Module]:
        return [*self.encoder.layers, *self.denoiser.layers]

    def forward(self, batch: Batch) -> Loss:
        source = self.encoder(batch, self.vectors(batch))
        targets, log_snr = batch["targets"][:, None], batch["log_snr"]
        reading, prefix = self.denoiser.read(targets, Prefix(targets[..., :0], []), source)

        count, draws, positions = log_snr.shape
        examples = torch.arange(count, device=targets.device)
        if draws > 1:
            prefix = prefix.rows(examples, examples.new_zeros(count, draws))
        snr = log_snr.exp()[..., None]
        z = snr * source.codes[prefix.ids] + snr.sqrt() * batch["noise"]
        layout = block_layout(0, positions, batch["block"], positions, z.device)
        fixed = batch["fixed"][:, None].expand(-1, draws, -1)
        logits = self.denoiser(Latents(z, log_snr, fixed), layout, prefix, source)
        denoising = log_probabilities(logits, prefix.ids)
        terms = {
            "denoising": -(denoising * batch["denoised"][:, None]).sum() / batch["denoised_count"],
            "reading": -(reading[:, 0] * batch["read"]).sum() / batch["read_count"],
        }
        return Loss(terms["denoising"] + terms["reading"], terms)

    def check_sampling(self, settings: SampleConfig) -> None:
        most = self.shape.size.block_words
        if settings.block_words not in (None, *range(min(2, most), most + 1)):
            raise RadiError(
                f"sample.block_words={settings.block_words} is not a size that this model is "
                f"trained on; set it between {min(2, most)} and {most}"
            )

    def sample(
        self,
        examples: Sequence[Example],
        batch: Batch,
        settings: SampleConfig,
        seeds: Sequence[int],
        traced: bool = False,
        callback: Callback | None = None,
    ) -> list[list[Candidate]]:
        self.check_sampling(settings)
        search = BlockSearch(self, batch, settings, traced, callback)
        return search.run(examples, self.encoder(batch, self.vectors(batch)), seeds)


def _target_counts(examples: Sequence[Example], verbatim: bool) -> dict[str, int]:
    return count_words((text for example in examples for text in example.references), verbatim)


def _pretrained(name: str | None, needed: bool) -> tuple[Tokenizer, Tensor] | None:
    if name is None:
        return None
    try:
        return pretrained_tokenizer(name), pretrained_table(name)
    except RadiError as error:
        if needed or Path(name).exists() or Path(name).is_absolute():
            raise
        notice(f"The model learns its own word vectors, since {error}")
        return None
