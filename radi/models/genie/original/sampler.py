"""GENIE's own denoiser in the reverse process. It gives x0, and has logits only for guidance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from radi.config.schema import SampleConfig
from radi.diffusion.rounding import best_rows, distance_bias, full_precision, row_scores
from radi.diffusion.samplers import RowNoise
from radi.diffusion.schedule import Level
from radi.models.base import Batch
from radi.models.continuous.model import candidate_noise
from radi.models.genie.reverse import Reverse

if TYPE_CHECKING:
    from radi.models.genie.original.model import OriginalGenie


class GenieReverse(Reverse):
    model: OriginalGenie

    def __init__(self, model: OriginalGenie, batch: Batch, settings: SampleConfig) -> None:
        super().__init__(model, batch, settings)
        self.table = model.words.weight
        self.positions = model.settings.target_length
        self.padding = batch["collator"].pad
        self._bias = distance_bias(self.table)
        memory, self.visible = model.encode(batch)
        self.keys_values = model.denoiser.keys_values(memory)

    def levels(self, strength: float) -> list[Level]:
        return self.model.schedule.levels(self.settings.steps, strength)

    def noise(self, seeds: Sequence[int]) -> RowNoise:
        return candidate_noise(seeds, replace(self.settings, exploration=0))

    def estimate(self, x_t: Tensor, level: Level) -> Tensor:
        # Filled on the device: a copy from the host would wait for all earlier steps.
        t = torch.full((1,), level.step, device=x_t.device)
        x0 = self.model.denoiser(x_t, t, self.keys_values, self.visible)
        if self.model.settings.prediction == "noise":
            x0 = level.alpha * x_t - level.sigma * x0
        if self.is_guided:
            logits = row_scores(x0, self.table, self._bias)
            self._tokens = self.guide(logits, best=True).argmax(-1)
            moved = (self._tokens != logits.argmax(-1)) | self.clamp
            x0 = torch.where(moved[..., None], self.table[self._tokens], x0)
        elif self.clamp:
            x0 = full_precision(self.model.words(best_rows(x0, self.table, self._bias)))
        self.x0 = x0
        return x0

    def guess(self) -> Tensor:
        if self.is_guided:
            return self._tokens
        bias = self.model.rounding_bias if self.model.settings.imported else self._bias
        return best_rows(self.x0, self.table, bias)
