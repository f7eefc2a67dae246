"""`genie` from an encoder-decoder: how it is put together, and its loss."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from radi.config.model import ModelConfig
from radi.config.schema import SampleConfig
from radi.data.records import Example
from radi.diffusion.corruption import noised
from radi.diffusion.losses import Draw, cross_entropy
from radi.diffusion.rounding import evidence, whitened_embeddings
from radi.errors import RadiError
from radi.models.base import Batch, Loss
from radi.models.continuous.compact import needing_the_hub
from radi.models.genie.pretrained.backbone import Settings, read_backbone
from radi.models.genie.pretrained.collator import Collator
from radi.models.genie.pretrained.denoiser import Context, Denoiser, Noisy, Prefix
from radi.models.genie.pretrained.sampler import WaveReverse
from radi.models.genie.pretrained.transformer import Architecture, Encoder, Memory
from radi.models.genie.subword_model import SubwordGenie
from radi.models.genie.subwords import frequencies, rarity
from radi.models.source import UNUSED, same_piece

_SQUARED_NORM = 8.0
"""Of the diffused embeddings. At GENIE's 128, a token is readable over nearly all of the schedule,
and the network never has to use the source."""


class PretrainedGenie(SubwordGenie):
    reverse = WaveReverse
    settings: Settings
    denoiser: Denoiser

    def __init__(self, settings: Settings, tokenizer: Tokenizer) -> None:
        super().__init__(settings, tokenizer)
        size = settings.architecture
        self.vectors = nn.Parameter(torch.zeros(size.vocabulary, size.width), False)
        self.encoder = Encoder(size, settings.dropout, decodes=False)
        self.denoiser = Denoiser(size, settings.dropout)
        self.register_buffer("embeddings", torch.zeros(size.vocabulary, settings.embedding_width))
        self.register_buffer("counts", torch.zeros(size.vocabulary))
        if settings.frozen_layers:
            self.encoder.layers[: settings.frozen_layers].requires_grad_(False)
            # What lies below them too, so that no gradient has to pass through.
            self.encoder.positions.requires_grad_(False)
            if not size.is_t5:
                self.encoder.norm.requires_grad_(False)

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> PretrainedGenie:
        if config.genie.lora_rank or config.genie.draft_share or config.genie.evidence_weight < 1:
            raise RadiError(
                f"{config.genie.pretrained} is an encoder-decoder, and model.genie.lora_rank, "
                "draft_share and evidence_weight are for a masked language model; start from the "
                "recipe genie-cpu"
            )
        choices = cls.choices(config)
        name, width = str(config.genie.pretrained), config.genie.embedding_width
        backbone = read_backbone(name)
        # A local folder is never read again, and its path would mean nothing to others.
        name = name if backbone.revision else Path(name).name
        settings = Settings(
            name, backbone.revision, width, architecture=backbone.architecture, **choices
        )
        model = cls(settings, backbone.tokenizer)
        embeddings = whitened_embeddings(backbone.weights["vectors"], width, _SQUARED_NORM)
        model.load_state_dict(model.state_dict() | backbone.weights | {"embeddings": embeddings})
        return model.counting(examples)

    @classmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> PretrainedGenie:
        size: dict[str, Any] = {"architecture": Architecture(**description["architecture"])}
        return cls(Settings(**description | size), tokenizer)

    def hub_weights(self) -> dict[str, Tensor]:
        name, revision = self.settings.pretrained, self.settings.revision
        with needing_the_hub(name, revision):
            return read_backbone(name, revision).weights if revision else {}

    def collator(self) -> Collator:
        return Collator(self.tokenizer, self.settings, self.counts)

    def blocks(self) -> list[nn.Module]:
        return [*self.encoder.layers, *self.denoiser.layers]

    def forward(self, batch: Batch) -> Loss:
        """Cross-entropy of the denoiser's posterior, and of its next-token prediction.

        A wave's moments are trained together: each block is noisy, and sees clean tokens before it.
        """
        draws, blocks, targets = self.settings.noise_draws, batch["blocks"], batch["targets"]
        context = self.context(batch, draws, batch["lengths"].repeat_interleave(draws))
        first_draws = context.with_rows(context.memory.rows[::draws])
        reading, caches = self.denoiser.read(targets[:, :-1], first_draws)

        rows, times = context.examples, batch["times"].flatten(0, 1)
        if draws > 1:
            caches = [cache._replace(own=cache.own.take(rows)) for cache in caches]
        table = self.embeddings[batch["vocabulary"]]
        level = self.schedule.level_at(times)
        x_t = noised(table[targets[rows]], level, batch["noise"].flatten(0, 1))
        seen = evidence(x_t, level, table)
        positions = torch.arange(len(blocks), device=x_t.device)
        starts = torch.searchsorted(blocks, blocks)
        prefix = Prefix(targets[rows, :-1], caches)

        def denoise(prior: Tensor) -> Tensor:
            prior = torch.where((positions == starts)[:, None], reading.detach()[rows], prior)
            noisy = Noisy((prior + seen).softmax(-1), times, positions, starts)
            return self.denoiser.denoise(noisy, prefix, context)

        prior = context.log_prior[rows, None]
        if batch["self_conditioned"]:
            with torch.no_grad():
                prior = denoise(prior)
        posterior = denoise(prior) + seen
        draw = Draw(targets[rows], table, table[targets[rows]], x_t, level, posterior, True)
        denoising = (self.loss.losses(draw) * batch["denoised"][rows]).sum()
        next_token = (cross_entropy(reading, targets) * batch["read"]).sum()
        terms = {
            "denoising": denoising / batch["denoised_count"],
            "next_token": next_token / batch["read_count"],
        }
        return Loss(terms["denoising"] + terms["next_token"], terms)

    def check_sampling(self, settings: SampleConfig) -> None:
        """A wave's times lie between the schedule's steps, so any number of steps fits."""

    def context(self, batch: Batch, copies: int, lengths: Tensor) -> Context:
        """Encode the sources, each for `copies` rows."""
        vocabulary, is_form = batch["vocabulary"], batch["is_form"]
        weights = batch["source_weights"]
        unigram = frequencies(self.counts, vocabulary)
        in_source = torch.zeros_like(is_form[:, 0]).scatter_add(1, batch["source"], weights)
        concepts = F.normalize(is_form, p=1, dim=-1).sum(1)
        prior = 0.5 * unigram + 0.25 * F.normalize(in_source, p=1, dim=-1) + 0.08 * concepts
        barred = batch.get("allowed", torch.ones_like(prior)).float().log()
        rows = torch.arange(len(lengths), device=lengths.device)
        return Context(
            memory=Memory(*self._encode(batch), rows, copies),
            start=self.vectors[self.settings.architecture.start_id],
            vectors=self.vectors[vocabulary],
            output_vectors=self.denoiser.output_vectors[vocabulary],
            output_bias=self.denoiser.bias_of(vocabulary) + barred,
            log_prior=prior.log() + barred,
            rarity=rarity(unigram),
            closes=batch["closes"],
            is_form=is_form,
            source=batch["source"],
            source_weights=weights,
            lengths=lengths,
        )

    def _encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        ids = batch["source_ids"]
        mask, vectors = ids != UNUSED, self.vectors[ids.clamp(min=0)]
        if "source_positions" not in batch:
            positions = torch.arange(ids.shape[1], device=ids.device)[None]
            return self.encoder(vectors, positions, mask[:, None]), mask
        positions = batch["source_positions"].flatten(0, 1)
        states = self.encoder(vectors.flatten(0, 1), positions, same_piece(positions))
        return states.reshape(len(ids), -1, states.shape[-1]), mask.flatten(1)
