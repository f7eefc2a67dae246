"""`genie` from a masked language model: how it is put together, and its loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from radi.config.model import ModelConfig
from radi.config.schema import Config, SampleConfig
from radi.data.records import Example
from radi.diffusion.corruption import noised
from radi.diffusion.losses import posterior_cross_entropy
from radi.diffusion.rounding import evidence, random_embeddings
from radi.diffusion.schedule import SqrtSchedule, level_at
from radi.errors import RadiError
from radi.models.acceleration import pack_for_bf16
from radi.models.base import Batch, Loss
from radi.models.continuous.compact import needing_the_hub
from radi.models.continuous.model import Candidate, DiffusionModel
from radi.models.generator import Generator
from radi.models.genie.masked_lm.attention import Layout
from radi.models.genie.masked_lm.backbone import Settings, read_pretrained, read_tokenizer
from radi.models.genie.masked_lm.collator import FIRST_TIME, LAST_TIME, Collator
from radi.models.genie.masked_lm.denoiser import Denoiser
from radi.models.genie.masked_lm.lora import merge_adapters
from radi.models.genie.masked_lm.sampler import SentenceSampler
from radi.models.genie.subwords import training_choices
from radi.store import CHANGES_VERSION, StoredModel

_SQUARED_NORM = 24.0
"""Of the diffused embeddings. About half of a sentence can then be read at time 0.5."""
_LENGTH_WEIGHT = 0.05


class MaskedLmGenie(DiffusionModel):
    name = "genie"
    steady_shapes = False
    tokenizer_on_hub = True
    likelihood_weight = 0.5
    denoiser: Denoiser
    embeddings: Tensor
    counts: Tensor

    def __init__(self, settings: Settings, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.settings, self.tokenizer, words = settings, tokenizer, settings.network["vocab_size"]
        self.schedule = SqrtSchedule(settings.diffusion_steps)
        self.denoiser = Denoiser(settings)
        embeddings = random_embeddings(words, settings.embedding_width, _SQUARED_NORM)
        self.register_buffer("embeddings", embeddings, persistent=False)
        self.register_buffer("counts", torch.zeros(words))

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> MaskedLmGenie:
        choices, genie = _training_choices(config), config.genie
        facts, tokenizer, weights = read_pretrained(name := str(genie.pretrained))
        # A local folder is never read again, and its path would mean nothing to others.
        name = name if facts["revision"] else Path(name).name
        sizes: dict[str, Any] = {
            "embedding_width": genie.embedding_width,
            "lora_rank": genie.lora_rank,
        }
        model = cls(Settings(name, **facts, **sizes, **choices), tokenizer)
        backbone = model.denoiser.backbone
        backbone.load_state_dict(backbone.state_dict() | weights)
        return model._counting(examples)

    @classmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> MaskedLmGenie:
        return cls(Settings(**description), tokenizer)

    @classmethod
    def from_stored(cls, stored: StoredModel) -> DiffusionModel:
        if stored.version != CHANGES_VERSION:
            return super().from_stored(stored)
        settings = Settings(**stored.description)
        with needing_the_hub(settings.pretrained, settings.revision):
            return cls(settings, read_tokenizer(settings.pretrained, str(settings.revision)))

    def describe(self) -> dict[str, Any]:
        return asdict(self.settings)

    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> MaskedLmGenie:
        model = MaskedLmGenie(replace(self.settings, **_training_choices(config)), self.tokenizer)
        model.load_state_dict(self.state_dict())
        return model._counting(examples)

    def hub_weights(self) -> dict[str, Tensor]:
        name, revision = self.settings.pretrained, self.settings.revision
        with needing_the_hub(name, revision):
            weights = read_pretrained(name, revision).weights if revision else {}
        return {f"denoiser.backbone.{key}": value for key, value in weights.items()}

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
            level = level_at(self.schedule, times[layout.rows])
            seen = evidence(
                noised(table[guess.where(drafted, targets)], level, noise), level, table
            )
            logits = self.denoiser(self.denoiser.beliefs(seen, layout, context), layout, context)
            seen = self.settings.evidence_weight * seen
            denoising = denoising + posterior_cross_entropy(
                logits, seen, targets, layout.remaining > 0
            )
            guess = (logits.detach() + seen).argmax(-1)
        error = (batch["lengths"].log() - context.length_mean) / context.length_spread
        length = (error.square() / 2 + context.length_spread.log()).sum()
        terms = {
            "denoising": denoising / batch["token_count"],
            "length": _LENGTH_WEIGHT * length / batch["example_count"],
        }
        return Loss(terms["denoising"] + terms["length"], terms)

    def generator(self, config: Config) -> Generator:
        merge_adapters(self)
        pack_for_bf16(self.denoiser, config.sample)
        return super().generator(config)

    def check_sampling(self, settings: SampleConfig) -> None:
        if settings.steps > (most := int((FIRST_TIME - LAST_TIME) * self.schedule.steps)):
            raise RadiError(
                f"sample.steps={settings.steps} does not fit this model's schedule; "
                f"set it between 1 and {most}"
            )

    def sample(
        self, batch: Batch, settings: SampleConfig, seeds: Sequence[int], traced: bool = False
    ) -> list[list[Candidate]]:
        return SentenceSampler(self, batch, settings).run(seeds, traced)

    def _counting(self, examples: Sequence[Example]) -> MaskedLmGenie:
        self.counts.copy_(self.collator().token_counts(examples, self.counts))
        return self


def _training_choices(config: ModelConfig) -> dict[str, Any]:
    genie = config.genie
    if genie.draft_share and genie.noise_draws < 2:
        raise RadiError(
            "model.genie.draft_share takes its guesses from an earlier noise draw; "
            "set model.genie.noise_draws=2, or model.genie.draft_share=0"
        )
    own = {"draft_share": genie.draft_share, "evidence_weight": genie.evidence_weight}
    return training_choices(config) | own
