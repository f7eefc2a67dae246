"""Writing block by block: denoise several blocks, and go on from the likeliest.

Shapes are as in `beliefs`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from radi.config.schema import SampleConfig
from radi.diffusion.samplers import RowNoise, sample
from radi.diffusion.schedule import Level
from radi.models.base import FREE
from radi.models.pointer.beliefs import probabilities
from radi.models.pointer.collator import END_ID, sampling_levels
from radi.models.pointer.denoiser import Denoiser, Prefix
from radi.models.pointer.encoder import IMPOSSIBLE, Source
from radi.models.pointer.layers import Layout, block_layout
from radi.runs.fingerprint import derive_seed

_BLOCKS_FROM_A_PREFIX = 4
_NATS_FOR_A_CONCEPT = 1.0
_WORDS_TO_CATCH_UP = 3


class Draft(NamedTuple):
    """A sentence, or the beginning of one."""

    ids: tuple[int, ...]
    canvas: int
    log_likelihood: float
    concepts_missing: int

    @property
    def score(self) -> float:
        return self.log_likelihood - _NATS_FOR_A_CONCEPT * self.concepts_missing


class _Block(NamedTuple):
    layout: Layout
    prefix: Prefix
    source: Source
    fixed: Tensor | None
    choices: tuple[Tensor, ...] = ()
    """The likeliest words (B, N, block) at each step so far."""


class BlockSearch:
    def __init__(
        self,
        denoiser: Denoiser,
        block: int,
        longest: int,
        settings: SampleConfig,
        traced: bool = False,
    ) -> None:
        self._denoiser, self._block, self._longest = denoiser, block, longest
        self._settings, self._traced = settings, traced
        self._guesses: dict[tuple[int, tuple[int, ...]], list[list[int]]] = {}
        self._levels = sampling_levels(settings.steps, block, denoiser.norm.weight.device)

    def run(self, source: Source, fixed: Tensor | None, seeds: Sequence[int]) -> list[list[Draft]]:
        """Each example's best finished drafts. An example leaves the batch once it is done."""
        count, device = self._settings.candidates, source.ids.device
        prefix = Prefix(source.ids.new_zeros(len(seeds), count, 0), [])
        finished: list[list[Draft]] = [[] for _ in seeds]
        drafts = {
            at: _empty_drafts(count, None if fixed is None else fixed[at])
            for at in range(len(seeds))
        }
        while True:
            noise = self._noise([(seeds[at], own) for at, own in drafts.items()])
            ids, choices = self._denoise(prefix, source, fixed, noise)
            log_probabilities, prefix = self._denoiser.read(ids, prefix, source)
            longer = _extended(list(drafts.values()), ids, log_probabilities, prefix, source)
            if self._traced:
                self._remember(dict(zip(drafts, longer, strict=True)), choices)
            going_on = {}
            for row, (at, own) in enumerate(zip(drafts, longer, strict=True)):
                finished[at] += [draft for draft in own if draft.ids[-1] == END_ID]
                if parents := _parents(own, finished[at] if fixed is None else []):
                    going_on[row] = at, parents
            if not going_on:
                return [_best_first(own)[:count] for own in finished]
            drafts = {at: [longer[row][p] for p in ps] for row, (at, ps) in going_on.items()}
            rows = torch.tensor(list(going_on), device=device)
            samples = torch.tensor([parents for _, parents in going_on.values()], device=device)
            prefix, source = prefix.rows(rows, samples), source.of(rows)
            fixed = None if fixed is None else fixed[rows[:, None], samples]

    def guesses(self, example: int, draft: Draft) -> Iterator[tuple[int, list[int]]]:
        """If traced: for each step behind `draft`, the number of settled words, and the guess."""
        for known in range(0, len(draft.ids), self._block):
            for guess in self._guesses.get((example, draft.ids[: known + self._block]), ()):
                yield known, guess

    def _remember(self, drafts: dict[int, list[Draft]], choices: Sequence[Tensor]) -> None:
        rows = torch.stack(list(choices), dim=2).tolist()
        for (example, own), guesses in zip(drafts.items(), rows, strict=True):
            for draft, steps in zip(own, guesses, strict=True):
                self._guesses.setdefault((example, draft.ids), steps)

    def estimate(self, x_t: Tensor, level: Level, state: _Block) -> tuple[Tensor, _Block]:
        layout, prefix, source, fixed, _ = state
        z = (x_t * (level.alpha / level.sigma**2)).unflatten(0, prefix.ids.shape[:2])
        log_snr = level.log_snr.flatten().expand(z.shape[:3])
        logits = self._denoiser(z, log_snr, layout, prefix, source, fixed)
        too_soon = layout.place == 0 if fixed is None else fixed[..., layout.place] == FREE
        logits[..., END_ID].masked_fill_(too_soon, IMPOSSIBLE)
        x0 = (probabilities(logits) @ source.codes).flatten(0, 1)
        return x0, state._replace(choices=(*state.choices, logits.argmax(-1)))

    def _denoise(
        self, prefix: Prefix, source: Source, fixed: Tensor | None, noise: RowNoise
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """The next block's words (B, N, block), and the guesses that led to them."""
        (examples, count, known), first = prefix.ids.shape, self._levels[0]
        layout = block_layout(known, known + self._block, self._block, known, source.ids.device)
        mean_code = source.log_prior.softmax(-1) @ source.codes
        x_t = first.alpha * mean_code[:, None, None].expand(examples, count, self._block, -1)
        x_t = x_t.flatten(0, 1)
        _, state = sample(
            self.estimate,
            x_t + first.sigma * noise.like(x_t),
            _Block(layout, prefix, source, fixed),
            self._levels,
            noise,
            sampler=self._settings.sampler,
        )
        last = state.choices[-1]
        if fixed is None:
            return last.masked_fill(layout.place >= self._longest, END_ID), state.choices
        given = fixed[..., layout.place]
        filled = [torch.where(given == FREE, choice, given) for choice in state.choices]
        return filled[-1], filled

    def _noise(self, examples: list[tuple[int, list[Draft]]]) -> RowNoise:
        """The first block from each prefix has the plain temperature; the others explore."""
        plain = self._settings.temperature
        exploring = max(plain, self._settings.exploration)
        seeds, scales = [], []
        for seed, drafts in examples:
            for number, draft in enumerate(drafts):
                seeds.append(derive_seed(seed, len(draft.ids), number))
                scales.append(exploring if draft in drafts[:number] else plain)
        return RowNoise(seeds, scales)


def _empty_drafts(count: int, canvases: Tensor | None) -> list[Draft]:
    rows = [[]] * count if canvases is None else canvases.tolist()
    return [Draft((), rows.index(row), 0.0, 0) for row in rows]


def _extended(
    drafts: list[list[Draft]],
    ids: Tensor,
    log_probabilities: Tensor,
    prefix: Prefix,
    source: Source,
) -> list[list[Draft]]:
    """Each draft with its new block, up to the end of the sentence."""
    ends = prefix.ids == END_ID
    within = ends.cumsum(-1) == ends
    spread = prefix.ids.flatten(1)[:, None].expand(-1, source.is_form.shape[1], -1)
    uses = source.is_form.gather(-1, spread).unflatten(-1, within.shape[1:]) * within[:, None]
    missing = (source.is_form.amax(-1, keepdim=True) - uses.amax(-1)).sum(1).long()
    within = within[..., -ids.shape[-1] :]
    columns = (ids, within.sum(-1), (log_probabilities * within).sum(-1), missing)
    return [
        [
            Draft((*draft.ids, *block[:size]), draft.canvas, draft.log_likelihood + gain, lacks)
            for draft, block, size, gain, lacks in zip(*example, strict=True)
        ]
        for example in zip(drafts, *(column.tolist() for column in columns), strict=True)
    ]


def _parents(drafts: list[Draft], rivals: list[Draft]) -> list[int]:
    """Which draft each row goes on from; none once no draft could catch up with the `rivals`."""
    bar = max((rival.score / len(rival.ids) for rival in rivals), default=-math.inf)
    hopeful = {
        (draft.canvas, draft.ids): at
        for at, draft in enumerate(drafts)
        if draft.ids[-1] != END_ID and draft.score / (len(draft.ids) + _WORDS_TO_CATCH_UP) > bar
    }
    # Drafts on different canvases have met different fixed words, so each canvas keeps its best.
    seen: Counter[int] = Counter()
    turns: list[tuple[int, int, int]] = []
    for at in sorted(hopeful.values(), key=lambda at: -drafts[at].score):
        turns.append((seen[drafts[at].canvas], len(turns), at))
        seen[drafts[at].canvas] += 1
    kept = sorted(turns)[: max(math.ceil(len(drafts) / _BLOCKS_FROM_A_PREFIX), len(seen))]
    return [kept[row % len(kept)][-1] for row in range(len(drafts))] if kept else []


def _best_first(drafts: list[Draft]) -> list[Draft]:
    different = {draft.ids: draft for draft in drafts}
    return sorted(different.values(), key=lambda draft: -draft.score / len(draft.ids))
