"""`genie` from a masked language model: how it is put together, and its loss."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from radi.config.model import ModelConfig
from radi.config.schema import Config
from radi.data.records import Example
from radi.diffusion.corruption import noised
from radi.diffusion.losses import Draw
from radi.diffusion.rounding import evidence, random_embeddings
from radi.errors import RadiError
from radi.models.acceleration import pack_for_bf16
from radi.models.base import Batch, Loss
from radi.models.continuous.compact import needing_the_hub, unpacked, with_changes
from radi.models.continuous.model import DiffusionModel
from radi.models.generator import Generator
from radi.models.genie.masked_lm.attention import Layout, fuse_projections
from radi.models.genie.masked_lm.backbone import Settings, read_pretrained
from radi.models.genie.masked_lm.collator import Collator
from radi.models.genie.masked_lm.denoiser import Denoiser
from radi.models.genie.masked_lm.lora import merge_adapters
from radi.models.genie.masked_lm.sampler import SentenceReverse
from radi.models.genie.subword_model import SubwordGenie
from radi.store import CHANGES_VERSION, StoredModel

_SQUARED_NORM = 24.0
"""Of the diffused embeddings. About half of a sentence can then be read at time 0.5."""
_LENGTH_WEIGHT = 0.05


class MaskedLmGenie(SubwordGenie):
    tokenizer_on_hub = True
    likelihood_weight = 0.5
    reverse = SentenceReverse
    settings: Settings
    denoiser: Denoiser

    def __init__(self, settings: Settings, tokenizer: Tokenizer) -> None:
        super().__init__(settings, tokenizer)
        words = settings.network["vocab_size"]
        self.denoiser = Denoiser(settings)
        embeddings = random_embeddings(words, settings.embedding_width, _SQUARED_NORM)
        self.register_buffer("embeddings", embeddings, persistent=False)
        self.register_buffer("counts", torch.zeros(words))

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> MaskedLmGenie:
        choices, genie = cls.choices(config), config.genie
        name = str(genie.pretrained)
        facts, tokenizer, weights = read_pretrained(name)
        # A local folder is never read again, and its path would mean nothing to others.
        name = name if facts["revision"] else Path(name).name
        sizes: dict[str, Any] = {
            "embedding_width": genie.embedding_width,
            "lora_rank": genie.lora_rank,
        }
        model = cls(Settings(name, **facts, **sizes, **choices), tokenizer)
        backbone = model.denoiser.backbone
        backbone.load_state_dict(backbone.state_dict() | weights)
        return model.counting(examples)

    @classmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> MaskedLmGenie:
        return cls(Settings(**description), tokenizer)

    @classmethod
    def from_stored(cls, stored: StoredModel) -> DiffusionModel:
        if stored.version != CHANGES_VERSION:
            return super().from_stored(stored)
        settings = Settings(**stored.description)
        tokenizer, start = _from_the_hub(settings.pretrained, str(settings.revision))
        model = cls(settings, tokenizer)
        model.load_state_dict(with_changes(start, unpacked(stored.read_weights())))
        return model

    @classmethod
    def choices(cls, config: ModelConfig) -> dict[str, Any]:
        genie = config.genie
        if genie.draft_share and genie.noise_draws < 2:
            raise RadiError(
                "model.genie.draft_share takes its guesses from an earlier noise draw; "
                "set model.genie.noise_draws=2, or model.genie.draft_share=0"
            )
        own = {"draft_share": genie.draft_share, "evidence_weight": genie.evidence_weight}
        return super().choices(config) | own

    def hub_weights(self) -> dict[str, Tensor]:
        name, revision = self.settings.pretrained, self.settings.revision
        return _from_the_hub(name, revision)[1] if revision else {}

    def collator(self) -> Collator:
        return Collator(self.tokenizer, self.settings, self.counts)

    def blocks(self) -> list[nn.Module]:
        return self.denoiser.backbone.layers()

    def forward(self, batch: Batch) -> Loss:
        """The posterior's cross-entropy at each noise draw, and the length's log-normal one.

        Draws go from the noisiest down. In each, some latents are made from the draw before's
        guess and not from the target, so that the denoiser learns to mend its own errors.
        """
        context, layout = self.denoiser.encode(batch, self.counts), Layout.read(batch, "target")
        table, targets = self.embeddings[batch["vocabulary"]], batch["targets"]
        guess, denoising = targets, table.new_zeros(())
        for times, noise, drafted in zip(
            batch["times"], batch["noise"], batch["drafted"], strict=True
        ):
            level = self.schedule.level_at(times[layout.rows])
            x_t = noised(table[guess.where(drafted, targets)], level, noise)
            seen = evidence(x_t, level, table)
            beliefs = self.denoiser.beliefs(self.denoiser.log_beliefs(seen, layout, context))
            logits = self.denoiser(beliefs, layout, context) + self.settings.evidence_weight * seen
            draw = Draw(targets, table, table[targets], x_t, level, logits, True)
            denoising = denoising + (self.loss.losses(draw) * (layout.remaining > 0)).sum()
            guess = logits.detach().argmax(-1)
        error = (batch["lengths"].log() - context.length_mean) / context.length_spread
        length = (error.square() / 2 + context.length_spread.log()).sum()
        terms = {
            "denoising": denoising / batch["token_count"],
            "length": _LENGTH_WEIGHT * length / batch["example_count"],
        }
        return Loss(terms["denoising"] + terms["length"], terms)

    def generator(self, config: Config) -> Generator:
        merge_adapters(self)
        fuse_projections(self)
        pack_for_bf16(self.denoiser, config.sample)
        return super().generator(config)


def _from_the_hub(name: str, revision: str) -> tuple[Tokenizer, dict[str, Tensor]]:
    with needing_the_hub(name, revision):
        _, tokenizer, weights = read_pretrained(name, revision)
    return tokenizer, {f"denoiser.backbone.{key}": value for key, value in weights.items()}
