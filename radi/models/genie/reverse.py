"""One batch's way through the reverse process, which is the same for every `genie`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from radi.config.schema import SampleConfig
from radi.data.records import Example
from radi.diffusion.corruption import noised_draft
from radi.diffusion.guidance import Automaton, Step, conditioned, guided
from radi.diffusion.samplers import RowNoise, sample
from radi.diffusion.schedule import Level
from radi.models.base import Batch
from radi.models.continuous.model import Callback, Candidate, candidate_noise
from radi.models.genie.constraints import BLANK, TokenConstraints
from radi.models.patterns import Pattern
from radi.registry import GUIDANCE, SAMPLERS
from radi.text.words import join_verbatim

_MOST_TRACED_STEPS = 50


class Reverse:
    """A network overrides `levels`, `estimate` and `guess`. Tokens are columns of its `table`."""

    table: Tensor
    """(V, dim): the embeddings that are diffused."""
    positions: int
    padding: int
    """The token after a sentence's end."""
    step: Step

    def __init__(self, model: Any, batch: Batch, settings: SampleConfig) -> None:
        self.model, self.batch, self.settings = model, batch, settings
        self.clamp = model.settings.clamp if settings.clamp is None else settings.clamp
        self.guidance = [GUIDANCE[name](settings) for name in settings.guidance]
        self.constraints: Sequence[TokenConstraints] = batch.get("constraints", ())
        self.lengths = [length for own in self.constraints for length in own.lengths]
        """Of each row in tokens, where constraints decide them."""
        self.is_guided = bool(self.guidance) or any(c.pattern or c.banned for c in self.constraints)

    def levels(self, strength: float) -> list[Level]:
        """The noisiest first. Below a `strength` of 1, a draft can still be made out in it."""
        raise NotImplementedError

    def estimate(self, x_t: Tensor, level: Level) -> Tensor:
        """x0, from latents (rows, positions, dim). It passes its logits through `guide`."""
        raise NotImplementedError

    def guess(self) -> Tensor:
        """The tokens (rows, positions) of the latest estimate."""
        raise NotImplementedError

    @property
    def finished(self) -> bool:
        """Whether the steps that are left can change nothing."""
        return False

    def noise(self, seeds: Sequence[int]) -> RowNoise:
        return candidate_noise(seeds, self.settings)

    def scores(self, steps: int) -> tuple[Sequence[float | None], Sequence[float]]:
        """Each row's mean log-likelihood, if it has one, and its passes through the denoiser."""
        rows = len(self.step.x_t)
        return [None] * rows, [steps] * rows

    def run(
        self,
        examples: Sequence[Example],
        seeds: Sequence[int],
        traced: bool,
        callback: Callback | None,
    ) -> list[list[Candidate]]:
        settings, count = self.settings, self.settings.candidates
        drafts = [draft for own in self.constraints for draft in own.drafts]
        levels, noise = self.levels(settings.strength if drafts else 1.0), self.noise(seeds)
        x_t = noise.draw(self.positions, self.table.shape[1]).to(self.table)
        if drafts:
            x_t = noised_draft(self._padded(drafts), self.table, levels[0], x_t)
        of_rows = [example for example in examples for _ in range(count)]
        stride = -(-len(levels) // _MOST_TRACED_STEPS)
        numbers, frames = iter(range(1, len(levels) + 1)), list[Tensor]()

        def estimate(x_t: Tensor, level: Level) -> Tensor:
            number = next(numbers)
            shared = (number, len(levels), x_t, level, of_rows, lambda: self._token_texts)
            self.step = Step(*shared, self._texts if number > 1 else lambda: [""] * len(x_t))
            is_shown = not self.finished and (number - 1) % stride == 0
            x0 = self.estimate(x_t, level)
            if traced and is_shown:
                frames.append(self.guess().clone())
            if callback:
                texts = self._texts()
                callback(Step(*shared, lambda: texts))
            return x0

        sample(estimate, x_t, levels, SAMPLERS[settings.sampler](settings), noise)
        columns = (self._words(self.guess()), *self.scores(len(levels)), *map(self._words, frames))
        rows = [
            Candidate(words, likelihood, steps, passes)
            for words, likelihood, passes, *steps in zip(*columns, strict=True)
        ]
        return [rows[at : at + count] for at in range(0, len(rows), count)]

    def guide(self, logits: Tensor, best: bool) -> Tensor:
        """Logits (rows, positions, V) after the plugins' guidance and the inputs' constraints."""
        return self.constrain(guided(logits, self.step, self.guidance), best)

    def constrain(self, logits: Tensor, best: bool) -> Tensor:
        """With `best`, the likeliest tokens together meet each template and length."""
        if not self.constraints:
            return logits
        parts = logits.split(self.settings.candidates)
        return torch.cat([self._constrained(at, part, best) for at, part in enumerate(parts)])

    def _constrained(self, example: int, logits: Tensor, best: bool) -> Tensor:
        own, (banned, lengths) = self.constraints[example], self._on_device[example]
        logits = logits.index_fill(-1, banned, -torch.inf)
        if not own.pattern:
            return logits
        used = max(own.lengths)
        logits[:, :used] = conditioned(logits[:, :used], self._automata[example], lengths, best)
        beyond = torch.arange(logits.shape[1], device=logits.device) >= lengths[:, None]
        return logits.where(~beyond[..., None], self.certain(lengths.new_full((), self.padding)))

    @cached_property
    def _on_device(self) -> list[tuple[Tensor, Tensor]]:
        """Each example's banned columns and lengths, copied once, as a copy waits for a GPU."""
        columns, as_tensor = self._columns, self.table.new_zeros((), dtype=torch.long).new_tensor
        return [
            (as_tensor([columns[t] for t in own.banned if t in columns]), as_tensor(own.lengths))
            for own in self.constraints
        ]

    def certain(self, tokens: Tensor) -> Tensor:
        """The logits (..., V) under which `tokens` (...) are."""
        columns = torch.arange(len(self.table), device=tokens.device)
        return (tokens[..., None] == columns).float().log()

    @cached_property
    def _vocabulary(self) -> Sequence[int]:
        """The tokenizer's id of each column."""
        own = self.batch.get("vocabulary")
        return range(len(self.table)) if own is None else own.tolist()

    @cached_property
    def _columns(self) -> dict[int, int]:
        return {token: column for column, token in enumerate(self._vocabulary)}

    @cached_property
    def _token_texts(self) -> list[str]:
        return list(map(self.batch["collator"].spelling.piece, self._vocabulary))

    @cached_property
    def _automata(self) -> list[Automaton]:
        of_columns = list(map(self.batch["collator"].spelling.word_classes, self._vocabulary))
        classes = torch.tensor(of_columns, device=self.table.device).T
        return [c.pattern.automaton(self._columns, classes) for c in self.constraints if c.pattern]

    def _padded(self, drafts: Sequence[list[int]]) -> Tensor:
        rows = [[self._columns.get(token, BLANK) for token in draft] for draft in drafts]
        filled = [row + [self.padding] * (self.positions - len(row)) for row in rows]
        return torch.tensor(filled, device=self.table.device)

    def _words(self, tokens: Tensor) -> list[list[str]]:
        found = []
        for row, columns in enumerate(tokens.tolist()):
            ids = [self._vocabulary[column] for column in columns]
            pattern = self._pattern(row)
            as_typed = pattern and pattern.words(ids[: self.lengths[row]])
            found.append(as_typed or self.batch["collator"].words(ids))
        return found

    def _pattern(self, row: int) -> Pattern | None:
        return self.constraints[row // self.settings.candidates].pattern if self.lengths else None

    def _texts(self) -> list[str]:
        return list(map(join_verbatim, self._words(self.guess())))
