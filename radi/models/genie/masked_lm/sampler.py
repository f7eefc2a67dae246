"""Sampling with one time for all positions: choose lengths, denoise, and score the sentences."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, cycle, islice
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from radi.config.schema import SampleConfig
from radi.diffusion.rounding import estimate_x0, evidence
from radi.diffusion.samplers import sample
from radi.diffusion.schedule import Level
from radi.models.base import Batch
from radi.models.continuous.model import FREE, Candidate, candidate_noise
from radi.models.genie.masked_lm.attention import Layout
from radi.models.genie.masked_lm.collator import FIRST_TIME, LAST_TIME
from radi.models.genie.subwords import END

if TYPE_CHECKING:
    from radi.models.genie.masked_lm.model import MaskedLmGenie

_LENGTH_SHIFT = -0.5
"""In standard deviations. The references have details that nothing in the source gives away."""
_LENGTH_OFFSETS = (0, -1, 1, -2, 2, 0, -1, -2)
_SCORING_PASSES = 3


class SentenceSampler:
    def __init__(self, model: MaskedLmGenie, batch: Batch, settings: SampleConfig) -> None:
        self._model, self._batch, self._settings = model, batch, settings
        self._context = model.denoiser.encode(batch, model.counts)
        self._table = model.embeddings[batch["vocabulary"]]
        self._clamp = model.settings.clamp if settings.clamp is None else settings.clamp
        count, canvases = settings.candidates, batch.get("canvases")
        self._lengths = list(map(len, canvases)) if canvases else self._predicted_lengths()
        self._layout = self._laid_out(
            [self._lengths[at : at + count] for at in range(0, len(self._lengths), count)]
        )
        self._barred = self._barred_tokens()

    def run(self, seeds: Sequence[int], traced: bool) -> list[list[Candidate]]:
        settings, schedule, count = self._settings, self._model.schedule, self._settings.candidates
        noise = candidate_noise(seeds, settings)
        x_t = noise.draw(max(self._lengths), self._table.shape[1]).to(self._table)
        levels = schedule.levels(settings.steps, FIRST_TIME, LAST_TIME)
        guesses: list[Tensor] = []
        _, guesses = sample(self._estimate, x_t, guesses, levels, noise, sampler=settings.sampler)
        frames = [self._rows(guess) for guess in (guesses if traced else guesses[-1:])]
        sentences = [frames[-1][at : at + count] for at in range(0, len(frames[-1]), count)]
        scores = self._pseudo_likelihoods(sentences) if count > 1 else {}
        collator, vocabulary = self._model.collator(), self._batch["vocabulary"].tolist()
        candidates = []
        for row, own in enumerate(zip(*frames, strict=True)):
            texts = [collator.text(vocabulary[at] for at in tokens).split() for tokens in own]
            is_scored = bool(scores) and frames[-1].index(own[-1], row - row % count) == row
            passes = len(levels) + _SCORING_PASSES * is_scored
            score = scores.get((row // count, own[-1]))
            candidates.append(Candidate(texts[-1], score, texts if traced else (), passes))
        return [candidates[at : at + count] for at in range(0, len(candidates), count)]

    def _estimate(
        self, x_t: Tensor, level: Level, guesses: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        denoiser, layout, context = self._model.denoiser, self._layout, self._context
        seen = evidence(x_t[layout.rows, layout.places], level, self._table)
        beliefs = denoiser.beliefs(seen + self._barred, layout, context)
        logits = denoiser(beliefs, layout, context, self._settings.coverage_weight)
        posterior = logits + self._model.settings.evidence_weight * seen + self._barred
        x0 = torch.zeros_like(x_t)
        x0[layout.rows, layout.places] = estimate_x0(posterior, self._table, self._clamp)
        return x0, [*guesses, posterior.argmax(-1)]

    def _predicted_lengths(self) -> list[int]:
        """Of each row, with its end token."""
        context, longest = self._context, self._model.settings.target_length
        usual = (context.length_mean + _LENGTH_SHIFT * context.length_spread).exp()
        offsets = [*islice(cycle(_LENGTH_OFFSETS), self._settings.candidates)]
        return [
            min(max(round(length) + offset, 2), longest)
            for length in usual.clamp(max=longest).tolist()
            for offset in offsets
        ]

    def _barred_tokens(self) -> Tensor:
        """(N, V): -inf for the end anywhere but last, and for what a canvas rules out."""
        layout, canvases = self._layout, self._batch.get("canvases")
        tokens = torch.arange(len(self._table), device=self._table.device)
        allowed = (tokens == END) == (layout.remaining == 0)[:, None]
        if canvases:
            fixed = torch.tensor([*chain(*canvases)]).to(tokens.device)[:, None]
            begins_word = (fixed.roll(1) != FREE) | (layout.places == 0)[:, None]
            free = allowed & (self._batch["starts_word"] | ~begins_word) & ~self._batch["closes"]
            allowed = torch.where(fixed == FREE, free, fixed == tokens)
        return allowed.float().log()

    def _pseudo_likelihoods(
        self, sentences: Sequence[Sequence[tuple[int, ...]]]
    ) -> dict[tuple[int, tuple[int, ...]], float]:
        """Of each example's sentences: the mean log-probability of a token, given most others."""
        distinct = [list(dict.fromkeys(own)) for own in sentences]
        layout = self._laid_out([list(map(len, own)) for own in distinct])
        tokens = torch.tensor([*chain(*chain(*distinct))]).to(self._table.device)
        beliefs = F.one_hot(tokens, len(self._table)).to(self._table)
        scores = beliefs.new_zeros(len(tokens))
        for turn in range(_SCORING_PASSES):
            hidden = (layout.places % _SCORING_PASSES == turn) & (layout.remaining > 0)
            logits = self._model.denoiser(beliefs * ~hidden[:, None], layout, self._context)
            scores -= F.cross_entropy(logits, tokens, reduction="none").where(hidden, 0)
        keys = [(at, sentence) for at, own in enumerate(distinct) for sentence in own]
        parts = scores.cpu().split([len(sentence) for _, sentence in keys])
        return {key: float(part[:-1].mean()) for key, part in zip(keys, parts, strict=True)}

    def _laid_out(self, sizes: Sequence[Sequence[int]]) -> Layout:
        return Layout(*(part.to(self._table.device) for part in Layout.of(sizes)))

    def _rows(self, tokens: Tensor) -> list[tuple[int, ...]]:
        return [tuple(row.tolist()) for row in tokens.cpu().split(self._lengths)]
