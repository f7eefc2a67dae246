"""The masked language model in the reverse process, with one time for all positions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain, cycle, islice
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from radi.config.schema import SampleConfig
from radi.diffusion.guidance import mean_field
from radi.diffusion.rounding import estimate_x0, evidence
from radi.diffusion.schedule import Level
from radi.models.base import Batch
from radi.models.genie.masked_lm.attention import Layout
from radi.models.genie.masked_lm.collator import FIRST_TIME, LAST_TIME
from radi.models.genie.masked_lm.coverage import Coverage
from radi.models.genie.reverse import Reverse
from radi.models.genie.subwords import END

if TYPE_CHECKING:
    from radi.models.genie.masked_lm.model import MaskedLmGenie

_LENGTH_OFFSETS = (0, -1, 1, -2, 2, 0, -1, -2)
_SCORING_PASSES = 3


class SentenceReverse(Reverse):
    model: MaskedLmGenie
    padding = END

    def __init__(self, model: MaskedLmGenie, batch: Batch, settings: SampleConfig) -> None:
        super().__init__(model, batch, settings)
        self._context = model.denoiser.encode(batch, model.counts)
        self.table, count = model.embeddings[batch["vocabulary"]], settings.candidates
        given = [batch["positions"]] if "positions" in batch else self.lengths
        self._sizes = sizes = given or self._predicted_lengths()
        self.positions = max(sizes)
        self._layout = self._laid_out(
            [sizes[at : at + count] for at in range(0, len(sizes), count)]
        )
        self._at = self._layout.rows, self._layout.places
        self._coverage = Coverage(self._layout, batch["forms"], self._context.frequency)
        self._tokens = torch.full((len(sizes), self.positions), END, device=self.table.device)
        is_end = torch.arange(len(self.table), device=self.table.device) == END
        self._ends_last = (is_end == (self._layout.remaining == 0)[:, None]).float().log()

    def levels(self, strength: float) -> list[Level]:
        first = FIRST_TIME - (1 - strength) * (FIRST_TIME - LAST_TIME)
        return self.model.schedule.levels(self.settings.steps, first, LAST_TIME)

    def estimate(self, x_t: Tensor, level: Level) -> Tensor:
        denoiser, layout, context = self.model.denoiser, self._layout, self._context
        seen = evidence(x_t[self._at], level, self.table)
        # The network sees a template's words from the first step on.
        read = denoiser.log_beliefs(seen + self._ends_last, layout, context)
        beliefs = denoiser.beliefs(self._through(self.constrain, read, best=False))
        logits = denoiser(beliefs, layout, context)
        posterior = logits + self.model.settings.evidence_weight * seen + self._ends_last
        if self.settings.coverage_weight:
            posterior = self._covering(posterior)
        if self.is_guided:
            best = self.clamp or self.step.number == self.step.count
            posterior = self._through(self.guide, posterior, best)
        self._tokens[self._at] = posterior.argmax(-1)
        x0 = torch.zeros_like(x_t)
        x0[self._at] = estimate_x0(posterior, self.table, self.clamp)
        return x0

    def guess(self) -> Tensor:
        return self._tokens

    def scores(self, steps: int) -> tuple[Sequence[float | None], Sequence[float]]:
        count = self.settings.candidates
        if count == 1:
            return super().scores(steps)
        rows = zip(self._tokens.tolist(), self._sizes, strict=True)
        sentences = [(at // count, tuple(row[:size])) for at, (row, size) in enumerate(rows)]
        scores = self._pseudo_likelihoods(list(dict.fromkeys(sentences)))
        passes = [
            steps + _SCORING_PASSES * (sentences.index(one, at - at % count) == at)
            for at, one in enumerate(sentences)
        ]
        return [scores[one] for one in sentences], passes

    def _covering(self, posterior: Tensor) -> Tensor:
        """The positions share out the concepts within the step, which saves denoiser passes."""
        coverage, weight = self._coverage, self.settings.coverage_weight

        def given_others(logits: Tensor, probabilities: Tensor) -> Tensor:
            return coverage.added(logits, coverage.rest(probabilities), weight, -weight, -weight)

        # A template's words count as said.
        constrained = self._through(self.constrain, posterior, best=False)
        return given_others(posterior, mean_field(constrained, given_others))

    def _through(
        self, change: Callable[[Tensor, bool], Tensor], logits: Tensor, best: bool
    ) -> Tensor:
        """`change` takes padded rows, and `logits` are (N, V)."""
        if not self.is_guided:
            return logits
        padded = self.certain(torch.full_like(self._tokens, END))
        padded[self._at] = logits
        return change(padded, best)[self._at]

    def _predicted_lengths(self) -> list[int]:
        """Of each row, with its end token."""
        context, longest = self._context, self.model.settings.target_length
        usual = context.length_mean.exp()
        offsets = [*islice(cycle(_LENGTH_OFFSETS), self.settings.candidates)]
        return [
            min(max(round(length) + offset, 2), longest)
            for length in usual.clamp(max=longest).tolist()
            for offset in offsets
        ]

    def _pseudo_likelihoods(
        self, sentences: Sequence[tuple[int, tuple[int, ...]]]
    ) -> dict[tuple[int, tuple[int, ...]], float]:
        """Of examples' sentences: the mean log-probability of a token, given most others."""
        sizes: list[list[int]] = [[] for _ in self._context.length_mean]
        for example, sentence in sentences:
            sizes[example].append(len(sentence))
        layout = self._laid_out(sizes)
        tokens = torch.tensor([*chain(*(own for _, own in sentences))]).to(self.table.device)
        beliefs = F.one_hot(tokens, len(self.table)).to(self.table)
        scores = beliefs.new_zeros(len(tokens))
        for turn in range(_SCORING_PASSES):
            hidden = (layout.places % _SCORING_PASSES == turn) & (layout.remaining > 0)
            logits = self.model.denoiser(beliefs * ~hidden[:, None], layout, self._context)
            scores -= F.cross_entropy(logits, tokens, reduction="none").where(hidden, 0)
        parts = scores.cpu().split([*chain(*sizes)])
        return {one: float(part[:-1].mean()) for one, part in zip(sentences, parts, strict=True)}

    def _laid_out(self, sizes: Sequence[Sequence[int]]) -> Layout:
        return Layout(*(part.to(self.table.device) for part in Layout.of(sizes)))
