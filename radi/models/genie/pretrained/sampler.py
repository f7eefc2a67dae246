"""The pre-trained decoder in the reverse process, under a wave of noise levels.

The whole sentence has latents at every step, and the number of steps is fixed. The network runs
only on the positions whose time moves. A CPU also skips the rows that have ended; a GPU would have
to stop at each step to tell the host which those are.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from radi.config.schema import SampleConfig
from radi.diffusion.rounding import estimate_x0, evidence
from radi.diffusion.schedule import Level
from radi.diffusion.timesteps import wave_times
from radi.models.base import Batch
from radi.models.genie.pretrained.denoiser import Noisy, Prefix
from radi.models.genie.reverse import Reverse
from radi.models.genie.subwords import END

if TYPE_CHECKING:
    from radi.models.genie.pretrained.model import PretrainedGenie


class WaveReverse(Reverse):
    model: PretrainedGenie
    padding = END

    def __init__(self, model: PretrainedGenie, batch: Batch, settings: SampleConfig) -> None:
        super().__init__(model, batch, settings)
        self.table = model.embeddings[batch["vocabulary"]]
        self.positions = batch.get("positions", model.settings.target_length)
        rows = len(batch["source"]) * settings.candidates
        lengths = batch["source"].new_zeros(rows)
        lengths = lengths.new_tensor(self.lengths) if self.lengths else lengths
        self._context = model.context(batch, settings.candidates, lengths)
        self._times = wave_times(self.positions, settings.steps, settings.wave)
        self._moves = pairwise(self._times)
        self._tokens = lengths.new_full((rows, self.positions), END)
        self._log_likelihoods = self.table.new_zeros(rows)
        self._passes = torch.ones_like(lengths)  # The first reading, below.
        # Of the positions from the first noisy one on: the network's latest logits.
        self._priors, self._caches = model.denoiser.read(self._tokens[:, :0], self._context)

    def levels(self, strength: float) -> list[Level]:
        times = strength * self._times[:-1].to(self.table.device)
        return list(map(self.model.schedule.level_at, times))

    def guess(self) -> Tensor:
        return self._tokens

    @property
    def finished(self) -> bool:
        return not len(self._context.memory.rows)

    def scores(self, steps: int) -> tuple[Sequence[float], Sequence[float]]:
        lengths = ((self._tokens != END).cumprod(1).sum(1) + 1).clamp(max=self.positions)
        return (self._log_likelihoods / lengths).tolist(), self._passes.tolist()

    def estimate(self, x_t: Tensor, level: Level) -> Tensor:
        now, then = next(self._moves)
        # The positions before `first` are clean now, and those before `clean` after this step.
        first, clean, end = (int(flags.sum()) for flags in (now == 0, then == 0, then < 1))
        context, x0 = self._context, torch.zeros_like(x_t)
        rows, window = context.memory.rows, slice(first, end)
        if self.finished:
            return x0
        alpha, sigma, times = (
            torch.as_tensor(value, device=x_t.device).expand(self.positions, 1)[window]
            for value in (level.alpha, level.sigma, level.time)
        )
        seen = evidence(x_t[rows, window], Level(alpha, sigma), self.table)
        unseen = end - first - self._priors.shape[1]
        priors = torch.cat(
            [self._priors, context.log_prior[context.examples, None].expand(-1, unseen, -1)], 1
        )
        positions = torch.arange(first, end, device=x_t.device)
        noisy = Noisy(
            beliefs=self._through(self.constrain, priors + seen, window).softmax(-1),
            times=times.T.to(x_t).expand(len(rows), -1),
            positions=positions,
            starts=torch.full_like(positions, first),
        )
        prefix = Prefix(self._tokens[rows, :first], self._caches)
        logits = self.model.denoiser.denoise(noisy, prefix, context)
        posterior = self._through(self.guide, logits + seen, window)
        self._tokens[rows, window] = posterior.argmax(-1)
        x0[rows, window] = estimate_x0(posterior, self.table, self.clamp).to(x0)
        self._priors = torch.cat([priors[:, :1], logits[:, 1:]], dim=1)
        self._passes[rows] += 2 if clean > first else 1
        if clean > first:
            self._read(first, clean)
        return x0

    def _through(
        self, change: Callable[[Tensor, bool], Tensor], logits: Tensor, window: slice
    ) -> Tensor:
        """`change` takes whole rows: certain before the window, and undecided after it."""
        if not self.is_guided:
            return logits
        rows, whole = self._context.memory.rows, self.certain(self._tokens)
        whole[:, window.start :] = 0
        whole[rows, window] = logits
        return change(whole, True)[rows, window]

    def _read(self, first: int, clean: int) -> None:
        """Cache the tokens whose time has reached 0, and score them."""
        rows = self._context.memory.rows
        known = self._tokens[rows, :clean]
        logits, caches = self.model.denoiser.read(known, self._context, self._caches)
        predicted = torch.cat([self._priors[:, :1], logits[:, :-1]], dim=1).log_softmax(-1)
        scores = predicted.gather(-1, known[:, first:, None])[..., 0]
        going_on = (known != END).cumprod(1)
        counted = F.pad(going_on, (1, -1), value=1)[:, first:]
        self._log_likelihoods[rows] += scores.where(counted > 0, 0).sum(1)
        self._priors = torch.cat([logits[:, -1:], self._priors[:, clean - first + 1 :]], dim=1)
        self._caches = caches
        if rows.device.type == "cpu" and not going_on[:, -1].all():
            kept = going_on[:, -1].nonzero()[:, 0]
            self._caches = [cache._replace(own=cache.own.take(kept)) for cache in caches]
            self._priors = self._priors[kept]
            self._context = self._context.with_rows(rows[kept])
