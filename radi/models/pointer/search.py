"""Writing block by block: denoise several blocks, and go on from the likeliest.

Shapes are as in `encoder`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from radi.config.schema import SampleConfig
from radi.data.records import Example
from radi.diffusion.guidance import Step, guided
from radi.diffusion.samplers import RowNoise, sample
from radi.diffusion.schedule import Level
from radi.models.base import Batch
from radi.models.continuous.model import Callback, Candidate
from radi.models.pointer.beliefs import probabilities
from radi.models.pointer.canvases import FREE
from radi.models.pointer.collator import END_ID, sampling_levels
from radi.models.pointer.denoiser import Latents, Prefix
from radi.models.pointer.encoder import IMPOSSIBLE, Source
from radi.models.pointer.layers import block_layout
from radi.registry import GUIDANCE, SAMPLERS
from radi.runs.fingerprint import derive_seed
from radi.text.words import join_verbatim

if TYPE_CHECKING:
    from radi.models.pointer.model import PointerModel

_BLOCKS_FROM_A_PREFIX = 4
_NATS_FOR_A_CONCEPT = 1.0
_WORDS_TO_CATCH_UP = 3


class Hypothesis(NamedTuple):
    """A sentence, or the beginning of one."""

    ids: tuple[int, ...]
    canvas: int
    log_likelihood: float
    concepts_missing: int

    @property
    def score(self) -> float:
        return self.log_likelihood - _NATS_FOR_A_CONCEPT * self.concepts_missing


class BlockSearch:
    def __init__(
        self,
        model: PointerModel,
        batch: Batch,
        settings: SampleConfig,
        traced: bool,
        callback: Callback | None,
    ) -> None:
        self._denoiser, self._longest = model.denoiser, model.target_length
        self._block = settings.block_words or model.shape.size.block_words
        self._settings, self._batch, self._traced = settings, batch, traced
        self._callback = callback
        self._guidance = [GUIDANCE[name](settings) for name in settings.guidance]
        self._guesses: dict[tuple[int, tuple[int, ...]], list[list[int]]] = {}
        self._passes: Counter[int] = Counter()
        """For each example, the rows that have gone through the denoiser."""
        self._levels = sampling_levels(settings.steps, self._block, model.device)

    def run(
        self, examples: Sequence[Example], source: Source, seeds: Sequence[int]
    ) -> list[list[Candidate]]:
        return [
            [self._candidate(at, hypothesis, self._passes[at] / len(own)) for hypothesis in own]
            for at, own in enumerate(self._search(examples, source, seeds))
        ]

    def _search(
        self, examples: Sequence[Example], source: Source, seeds: Sequence[int]
    ) -> list[list[Hypothesis]]:
        """Each example's best finished hypotheses. An example leaves the batch once it is done."""
        count, device = self._settings.candidates, source.ids.device
        fixed = self._batch.get("fixed")
        prefix = Prefix(source.ids.new_zeros(len(seeds), count, 0), [])
        finished: list[list[Hypothesis]] = [[] for _ in seeds]
        hypotheses = {
            at: _empty_hypotheses(count, None if fixed is None else fixed[at])
            for at in range(len(seeds))
        }
        while True:
            noise = self._noise([(seeds[at], own) for at, own in hypotheses.items()])
            of_rows = [examples[at] for at in hypotheses for _ in range(count)]
            ids, choices = self._denoise(prefix, source, fixed, noise, of_rows)
            log_probabilities, prefix = self._denoiser.read(ids, prefix, source)
            self._passes.update(dict.fromkeys(hypotheses, count * (len(self._levels) + 1)))
            longer = _extended(list(hypotheses.values()), ids, log_probabilities, prefix, source)
            if self._traced:
                self._remember(dict(zip(hypotheses, longer, strict=True)), choices)
            going_on = {}
            for row, (at, own) in enumerate(zip(hypotheses, longer, strict=True)):
                finished[at] += [hypothesis for hypothesis in own if hypothesis.ids[-1] == END_ID]
                parents = _parents(own, finished[at] if fixed is None else [])
                if parents:
                    going_on[row] = at, parents
            if not going_on:
                return [_best_first(own)[:count] for own in finished]
            hypotheses = {at: [longer[row][p] for p in ps] for row, (at, ps) in going_on.items()}
            rows = torch.tensor(list(going_on), device=device)
            samples = torch.tensor([parents for _, parents in going_on.values()], device=device)
            prefix, source = prefix.rows(rows, samples), source.of(rows)
            fixed = None if fixed is None else fixed[rows[:, None], samples]

    def _candidate(self, example: int, hypothesis: Hypothesis, passes: float) -> Candidate:
        ids, canvases = hypothesis.ids, self._batch["canvases"]
        written = [self._batch["words"][index] for index in ids[:-1]]
        if canvases:
            canvas = canvases[example * self._settings.candidates + hypothesis.canvas]
            written = [typed or word for typed, word in zip(canvas, written, strict=True)]
        steps = [
            written[:known] + self._words(guess)
            for known in range(0, len(ids), self._block)
            for guess in self._guesses.get((example, ids[: known + self._block]), ())
        ]
        return Candidate(written, hypothesis.log_likelihood / len(ids), steps, passes)

    def _words(self, ids: Sequence[int]) -> list[str]:
        return [self._batch["words"][at] for at in takewhile(lambda at: at != END_ID, ids)]

    def _remember(self, hypotheses: dict[int, list[Hypothesis]], choices: Sequence[Tensor]) -> None:
        rows = torch.stack(list(choices), dim=2).tolist()
        for (example, own), guesses in zip(hypotheses.items(), rows, strict=True):
            for hypothesis, steps in zip(own, guesses, strict=True):
                self._guesses.setdefault((example, hypothesis.ids), steps)

    def _denoise(
        self,
        prefix: Prefix,
        source: Source,
        fixed: Tensor | None,
        noise: RowNoise,
        of_rows: Sequence[Example],
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """The next block's words (B, N, block), and the guesses that led to them."""
        examples, count, known = prefix.ids.shape
        layout = block_layout(known, known + self._block, self._block, known, source.ids.device)
        given = None if fixed is None else fixed[..., layout.position]
        choices: list[Tensor] = []

        def texts() -> list[str]:
            rows = torch.cat([prefix.ids, *choices[-1:]], -1).flatten(0, 1).tolist()
            return [join_verbatim(self._words(row)) for row in rows]

        def estimate(x_t: Tensor, level: Level) -> Tensor:
            z = (x_t * (level.alpha / level.sigma**2)).unflatten(0, (examples, count))
            log_snr = level.log_snr.flatten().expand(z.shape[:3])
            logits = self._denoiser(Latents(z, log_snr, fixed), layout, prefix, source)
            if given is None:
                logits[..., END_ID].masked_fill_(layout.position == 0, IMPOSSIBLE)
            else:
                barred = (given == FREE)[..., None] & ~self._batch["whole_words"]
                logits.masked_fill_(barred, IMPOSSIBLE)
            shared = (len(choices) + 1, len(self._levels), x_t, level, of_rows, self._tokens)
            step = Step(*shared, texts)
            logits = guided(logits.flatten(0, 1), step, self._guidance).view_as(logits)
            best = logits.argmax(-1)
            choices.append(best if given is None else torch.where(given == FREE, best, given))
            if self._callback:
                self._callback(Step(*shared, texts().copy))
            return (probabilities(logits) @ source.codes).flatten(0, 1)

        first = self._levels[0]
        mean_code = source.log_prior.softmax(-1) @ source.codes
        x_t = first.alpha * mean_code[:, None, None].expand(examples, count, self._block, -1)
        x_t = x_t.flatten(0, 1)
        sampler = SAMPLERS[self._settings.sampler](self._settings)
        sample(estimate, x_t + first.sigma * noise.like(x_t), self._levels, sampler, noise)
        if given is None:
            return choices[-1].masked_fill(layout.position >= self._longest, END_ID), choices
        return choices[-1], choices

    def _tokens(self) -> list[str]:
        return [f" {word}" for word in self._batch["words"]]

    def _noise(self, examples: list[tuple[int, list[Hypothesis]]]) -> RowNoise:
        """The first block from each prefix has the plain temperature; the others explore."""
        plain = self._settings.temperature
        exploring = max(plain, self._settings.exploration)
        seeds, scales = [], []
        for seed, hypotheses in examples:
            for number, hypothesis in enumerate(hypotheses):
                seeds.append(derive_seed(seed, len(hypothesis.ids), number))
                scales.append(exploring if hypothesis in hypotheses[:number] else plain)
        return RowNoise(seeds, scales)


def _empty_hypotheses(count: int, canvases: Tensor | None) -> list[Hypothesis]:
    rows = [[]] * count if canvases is None else canvases.tolist()
    return [Hypothesis((), rows.index(row), 0.0, 0) for row in rows]


def _extended(
    hypotheses: list[list[Hypothesis]],
    ids: Tensor,
    log_probabilities: Tensor,
    prefix: Prefix,
    source: Source,
) -> list[list[Hypothesis]]:
    """Each hypothesis with its new block, up to the end of the sentence."""
    ends = prefix.ids == END_ID
    within = ends.cumsum(-1) == ends
    spread = prefix.ids.flatten(1)[:, None].expand(-1, source.is_form.shape[1], -1)
    uses = source.is_form.gather(-1, spread).unflatten(-1, within.shape[1:]) * within[:, None]
    missing = (source.is_form.amax(-1, keepdim=True) - uses.amax(-1)).sum(1).long()
    within = within[..., -ids.shape[-1] :]
    columns = (ids, within.sum(-1), (log_probabilities * within).sum(-1), missing)
    return [
        [
            Hypothesis(
                (*hypothesis.ids, *block[:size]),
                hypothesis.canvas,
                hypothesis.log_likelihood + gain,
                lacks,
            )
            for hypothesis, block, size, gain, lacks in zip(*example, strict=True)
        ]
        for example in zip(hypotheses, *(column.tolist() for column in columns), strict=True)
    ]


def _parents(hypotheses: list[Hypothesis], rivals: list[Hypothesis]) -> list[int]:
    """The hypothesis that each row goes on from; none once none can catch up with the `rivals`."""
    bar = max((rival.score / len(rival.ids) for rival in rivals), default=-math.inf)
    hopeful = {
        (hypothesis.canvas, hypothesis.ids): at
        for at, hypothesis in enumerate(hypotheses)
        if hypothesis.ids[-1] != END_ID
        and hypothesis.score / (len(hypothesis.ids) + _WORDS_TO_CATCH_UP) > bar
    }
    # Hypotheses on different canvases have met different fixed words, so each keeps its best.
    seen: Counter[int] = Counter()
    turns: list[tuple[int, int, int]] = []
    for at in sorted(hopeful.values(), key=lambda at: -hypotheses[at].score):
        turns.append((seen[hypotheses[at].canvas], len(turns), at))
        seen[hypotheses[at].canvas] += 1
    kept = sorted(turns)[: max(math.ceil(len(hypotheses) / _BLOCKS_FROM_A_PREFIX), len(seen))]
    return [kept[row % len(kept)][-1] for row in range(len(hypotheses))] if kept else []


def _best_first(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    different = {hypothesis.ids: hypothesis for hypothesis in hypotheses}
    return sorted(
        different.values(), key=lambda hypothesis: -hypothesis.score / len(hypothesis.ids)
    )
