"""`genie` with GENIE's own architecture: how it is put together, and its loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from radi.config.model import ModelConfig
from radi.config.schema import Config
from radi.console import notice
from radi.data.records import Example
from radi.diffusion.corruption import level_of_rows, noised
from radi.diffusion.losses import Draw, prior_loss, rounding_loss
from radi.diffusion.rounding import full_precision
from radi.diffusion.timesteps import LossAwareTimesteps, UniformTimesteps
from radi.errors import RadiError
from radi.models.base import Batch, Collator, Loss
from radi.models.continuous.bert import bert_weights
from radi.models.continuous.tokenizer import (
    TokenCache,
    pretrained_tokenizer,
    tokenizer_from_examples,
)
from radi.models.genie.family import Genie
from radi.models.genie.original.collator import PairCollator, ParagraphCollator
from radi.models.genie.original.network import Denoiser, Encoder
from radi.models.genie.original.sampler import GenieReverse
from radi.models.genie.original.settings import (
    Settings,
    new_settings,
    settings_around_bert,
    training_choices,
)

_TIMESTEP_SAMPLERS = {"uniform": UniformTimesteps, "loss-aware": LossAwareTimesteps}
_COLLATORS = {"pairs": PairCollator, "paragraph-denoise": ParagraphCollator}
_BERT_POSITIONS = 512


class OriginalGenie(Genie):
    steady_shapes = True
    reverse = GenieReverse
    settings: Settings
    denoiser: Denoiser

    def __init__(self, settings: Settings, tokenizer: Tokenizer) -> None:
        usual_loss = "mse" if settings.prediction == "x0" else "noise-mse"
        super().__init__(settings, tokenizer, usual_loss)
        self.timesteps = _TIMESTEP_SAMPLERS[settings.timestep_sampler](settings.diffusion_steps)
        self.loss_observer = self.timesteps
        self.encoder = Encoder(settings)
        self.denoiser = Denoiser(settings)
        self.words = nn.Embedding(settings.vocabulary, settings.embedding_width)
        self.rounding_bias = nn.Parameter(torch.zeros(settings.vocabulary))

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> OriginalGenie:
        name = config.pretrained
        if not name:
            tokenizer = tokenizer_from_examples(examples, config.verbatim)
            positions = max(_BERT_POSITIONS, config.source_length, config.target_length)
            return cls(new_settings(config, tokenizer.get_vocab_size(), positions), tokenizer)
        model = cls(settings_around_bert(name, config), pretrained_tokenizer(name))
        layers = model.settings.encoder_layers
        if not model.rounding_bias.is_meta:
            shapes = {key: value.shape for key, value in model.encoder.state_dict().items()}
            model.encoder.load_state_dict(bert_weights(name, shapes))
        notice(
            f"The encoder starts from the first {layers} layers of {name}, and the denoiser from "
            "nothing. To start from GENIE, as the paper does, run `radi import-genie` and set "
            "train.init to its output."
        )
        return model

    @classmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> OriginalGenie:
        return cls(Settings(**description), tokenizer)

    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> OriginalGenie:
        if config.genie.prediction != self.settings.prediction:
            raise RadiError(
                f"model.genie.prediction={config.genie.prediction}, but the weights of train.init "
                f"predict otherwise; set model.genie.prediction={self.settings.prediction}"
            )
        settings = replace(self.settings, imported=False, **training_choices(config))
        with torch.device("meta"):
            model = OriginalGenie(settings, self.tokenizer)
        model.load_state_dict({k: v.clone() for k, v in self.state_dict().items()}, assign=True)
        return model

    def collator(self) -> PairCollator:
        return _COLLATORS[self.settings.objective](self.tokenizer, self.settings)

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        if self.settings.objective != "pairs":
            return self.collator()  # Pre-training seldom meets a paragraph twice.
        texts = {text for e in examples for text in (*e.references, *(p.text for p in e.passages))}
        return PairCollator(self.tokenizer, self.settings, TokenCache(self.tokenizer, texts))

    def blocks(self) -> list[nn.Module]:
        return [*self.encoder.layers, *self.denoiser.layers]

    def denoise(
        self,
        x_t: Tensor,
        t: Tensor | int,
        source: Sequence[Example] | Tensor,
        source_mask: Tensor | None = None,
    ) -> Tensor:
        if isinstance(source, Tensor):
            batch = {"source_ids": source, "source_mask": source_mask}
        else:
            batch = self.on_device(self.collator().sampling_batch(source, 1))
        return self._estimate(x_t, torch.as_tensor(t).cpu().reshape(-1), batch)

    def forward(self, batch: Batch) -> Loss:
        t, weights = self.timesteps.draw(batch["uniform"])
        terms = self.loss_terms(batch, t)
        losses = torch.stack(list(terms.values())).sum(dim=0)
        shares = (weights / batch["global_size"]).to(losses)
        return Loss(
            total=(shares * losses).sum(),
            terms={name: (shares * term.detach()).sum() for name, term in terms.items()},
            feedback=torch.stack([t.to(losses), losses.detach()], dim=1),
        )

    def loss_terms(self, batch: Batch, t: Tensor) -> dict[str, Tensor]:
        """Each draw's unweighted terms at steps `t`: means over all positions, padding included.

        An example's draws are adjacent. They share its encoding and its rounding term.
        """
        targets, table = batch["target_ids"], self.words.weight
        embedded = full_precision(self.words(targets))
        x0 = embedded + self.schedule.level(0).sigma * batch["embedding_noise"]
        rounding = rounding_loss(x0, targets, table, self.rounding_bias)
        targets, embedded, x0, rounding = (
            values.repeat_interleave(self.settings.noise_draws, dim=0)
            for values in (targets, embedded, x0, rounding)
        )
        level = level_of_rows(self.schedule.alpha_squared_at(t), x0)
        x_t = noised(x0, level, batch["diffusion_noise"])
        aim = x0
        if self.settings.prediction == "x0":
            aim = torch.where((t == 0)[:, None, None], embedded, x0)
        draw = Draw(targets, table, aim, x_t, level, self._estimate(x_t, t, batch), False)
        return {
            "mse": self.loss.losses(draw).mean(dim=1),
            "rounding": rounding.mean(dim=1),
            "prior": prior_loss(x0, self.schedule.level(-1)).mean(dim=1),
        }

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """The memory, and which of it cross-attention may see."""
        ids, visible = batch["source_ids"], batch["source_mask"].bool()
        if "source_positions" in batch:
            return self.encoder.apart(ids, batch["source_positions"]), visible
        return self.encoder(ids, visible), None if self.settings.imported else visible

    def _estimate(self, x_t: Tensor, t: Tensor, batch: Batch) -> Tensor:
        memory, visible = self.encode(batch)
        output = self.denoiser(x_t, t, [memory] * self.settings.decoder_layers, visible)
        if self.settings.prediction == "x0":
            return output
        # (x_t - sigma * predicted noise) / alpha, in which the division by a tiny alpha cancels.
        x_t = full_precision(x_t)
        return noised(x_t, level_of_rows(self.schedule.alpha_squared_at(t), x_t), -output)
