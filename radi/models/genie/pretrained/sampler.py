"""The reverse process under a wave of noise levels.

The whole sentence has latents at every step, and the number of steps is fixed. The network runs
only on the positions whose time moves. A CPU also skips the rows that have ended; a GPU would have
to stop at each step to tell the host which those are.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from radi.config.schema import SampleConfig
from radi.diffusion.rounding import estimate_x0, evidence
from radi.diffusion.samplers import sample
from radi.diffusion.schedule import Level, level_at, wave_times
from radi.models.base import Batch
from radi.models.continuous.model import FREE, Candidate, candidate_noise
from radi.models.genie.pretrained.denoiser import Context
from radi.models.genie.subwords import END

if TYPE_CHECKING:
    from radi.models.genie.pretrained.model import PretrainedGenie


class WaveSampler:
    def __init__(
        self,
        model: PretrainedGenie,
        batch: Batch,
        context: Context,
        settings: SampleConfig,
        traced: bool,
    ) -> None:
        self._model, self._batch, self._context, self._settings = model, batch, context, settings
        self._table = model.embeddings[batch["vocabulary"]]
        self._clamp = model.settings.clamp if settings.clamp is None else settings.clamp
        rows, length = len(context.lengths), model.settings.target_length
        self._times = wave_times(length, settings.steps, settings.wave)
        self._device_times = self._times.to(self._table.device)
        self._tokens = context.lengths.new_full((rows, length), END)
        self._log_likelihoods = self._table.new_zeros(rows)
        self._passes = torch.ones_like(context.lengths)  # The first reading, below.
        self._frames: list[Tensor] | None = [] if traced else None
        # Of the positions from the first noisy one on: the network's latest logits.
        self._priors, self._caches = model.denoiser.read(self._tokens[:, :0], context)

    def run(self, seeds: Sequence[int]) -> list[Candidate]:
        settings = self._settings
        noise = candidate_noise(seeds, settings)
        x_t = noise.draw(self._tokens.shape[1], self._table.shape[1]).to(self._table)
        levels = [
            level_at(self._model.schedule, times)._replace(step=step)
            for step, times in enumerate(self._device_times[:-1])
        ]
        sample(self._estimate, x_t, None, levels, noise, sampler=settings.sampler)

        collator, vocabulary = self._model.collator(), self._batch["vocabulary"].tolist()

        def words(row: list[int]) -> list[str]:
            return collator.text(vocabulary[at] for at in takewhile(END.__ne__, row)).split()

        lengths = ((self._tokens != END).cumprod(1).sum(1) + 1).clamp(max=self._tokens.shape[1])
        likelihoods = (self._log_likelihoods / lengths).tolist()
        frames = [frame.tolist() for frame in self._frames or ()]
        columns = zip(self._tokens.tolist(), likelihoods, self._passes.tolist(), strict=True)
        return [
            Candidate(words(row), likelihood, [words(frame[at]) for frame in frames], passes)
            for at, (row, likelihood, passes) in enumerate(columns)
        ]

    def _estimate(self, x_t: Tensor, level: Level, state: None) -> tuple[Tensor, None]:
        now, then = self._times[level.step], self._times[level.step + 1]
        first, clean, end = (int(flags.sum()) for flags in (now == 0, then == 0, then < 1))
        context, x0 = self._context, torch.zeros_like(x_t)
        rows, window = context.memory.rows, slice(first, end)
        if not len(rows):
            return x0, None
        own = Level(level.alpha[window], level.sigma[window])
        seen = evidence(x_t[rows, window], own, self._table) + self._canvas(window)
        unseen = end - first - self._priors.shape[1]
        priors = torch.cat(
            [self._priors, context.log_prior[context.examples, None].expand(-1, unseen, -1)], 1
        )
        positions = torch.arange(first, end, device=x_t.device)
        logits = self._model.denoiser.denoise(
            (priors + seen).softmax(-1),
            self._device_times[level.step, window].to(x_t).expand(len(rows), -1),
            positions,
            torch.full_like(positions, first),
            self._tokens[rows, :first],
            context,
            self._caches,
        )
        posterior = logits + seen
        self._tokens[rows, window] = posterior.argmax(-1)
        x0[rows, window] = estimate_x0(posterior, self._table, self._clamp).to(x0)
        self._priors = torch.cat([priors[:, :1], logits[:, 1:]], dim=1)
        self._passes[rows] += 1 + (clean > first)
        if clean > first:
            self._read(first, clean)
        if self._frames is not None:
            self._frames.append(self._tokens.clone())
        return x0, None

    def _read(self, first: int, clean: int) -> None:
        """Cache the tokens whose time has reached 0, and score them."""
        rows = self._context.memory.rows
        known = self._tokens[rows, :clean]
        logits, caches = self._model.denoiser.read(known, self._context, self._caches)
        predicted = torch.cat([self._priors[:, :1], logits[:, :-1]], dim=1).log_softmax(-1)
        scores = predicted.gather(-1, known[:, first:, None])[..., 0]
        going_on = (known != END).cumprod(1)
        counted = F.pad(going_on, (1, -1), value=1)[:, first:]
        self._log_likelihoods[rows] += scores.where(counted > 0, 0).sum(1)
        self._priors = torch.cat([logits[:, -1:], self._priors[:, clean - first + 1 :]], dim=1)
        self._caches = caches
        if rows.device.type == "cpu" and len(kept := going_on[:, -1].nonzero()[:, 0]) < len(rows):
            self._caches = [cache._replace(own=cache.own.take(kept)) for cache in caches]
            self._priors, self._context = self._priors[kept], self._context.with_rows(rows[kept])

    def _canvas(self, window: slice) -> Tensor | float:
        """-inf for the tokens that a template or a length rules out."""
        if "fixed" not in self._batch:
            return 0.0
        fixed = self._batch["fixed"][self._context.memory.rows]
        after_a_word = F.pad(fixed != FREE, (1, -1))[:, window, None]
        free = ~self._context.closes & (self._batch["starts_word"] | ~after_a_word)
        own = fixed[:, window, None]
        tokens = torch.arange(len(self._table), device=own.device)
        return torch.where(own == FREE, free, own == tokens).float().log()
