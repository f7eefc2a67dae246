"""From examples with their passages to sentences: sample, then select."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import torch

from radi.config.schema import SampleConfig
from radi.console import Progress
from radi.data.records import Example
from radi.models.acceleration import sampling_autocast
from radi.models.base import Canvas, DiffusionModel
from radi.models.continuous.canvases import canvases_for
from radi.models.continuous.selection import ranked
from radi.runs.fingerprint import derive_seed
from radi.text.words import write_sentence


class Output(NamedTuple):
    ranking: list[str]
    """The different candidates, best first."""
    candidates: list[str]
    passages_read: int
    truncated: bool
    steps: Sequence[str] = ()
    """If traced: the sentence as it formed, with `_` for a place not yet written."""

    @property
    def sentence(self) -> str:
        return self.ranking[0]


class Generator(Protocol):
    def write(self, examples: Sequence[Example]) -> list[Output]:
        """An output for each example, from its query and passages alone."""


def prediction_record(example: Example, output: Output, unfiltered: bool) -> dict[str, Any]:
    """A line of predictions.jsonl."""
    return {
        "concepts": list(example.concepts),
        **({} if example.concepts else {"source": example.text}),
        "prediction": output.sentence,
        "passages": [passage.text for passage in example.passages],
        **({"unfiltered": True} if unfiltered else {}),
    }


class DiffusionWriter:
    def __init__(
        self, model: DiffusionModel, settings: SampleConfig, seed: int, template: str | None = None
    ) -> None:
        self._model, self._settings, self._seed, self._template = model, settings, seed, template
        self._collator = model.collator()

    def trace(self, examples: Sequence[Example]) -> list[list[str]]:
        return [list(output.steps) for output in self.write(examples, traced=True)]

    def write(self, examples: Sequence[Example], traced: bool = False) -> list[Output]:
        blind = [replace(example, references=()) for example in examples]
        size = max(self._settings.batch_size // self._settings.candidates, 1)
        order = sorted(range(len(blind)), key=lambda at: _source_words(blind[at]), reverse=True)
        outputs: dict[int, Output] = {}
        with Progress("Generating", len(blind)) as progress:
            for start in range(0, len(blind), size):
                chosen = order[start : start + size]
                written = self._write_batch([blind[at] for at in chosen], traced)
                outputs.update(zip(chosen, written, strict=True))
                progress.advance(len(chosen))
        return [outputs[at] for at in range(len(blind))]

    @torch.no_grad()
    def _write_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        model, settings, count = self._model, self._settings, self._settings.candidates
        device = next(model.parameters()).device
        canvases = [canvas for example in examples for canvas in self._canvases(example)]
        batch = {
            name: value.to(device) if isinstance(value, torch.Tensor) else value
            for name, value in self._collator.sampling_batch(examples, count, canvases).items()
        }
        seeds = [derive_seed(self._seed, example.query) for example in examples]
        with sampling_autocast(settings, device):
            written = model.write(batch, settings, seeds, traced)
        outputs = []
        fitted = zip(batch["passages_read"].tolist(), batch["truncated"].tolist(), strict=True)
        for example, own, (read, truncated) in zip(examples, written, fitted, strict=True):
            candidates = [write_sentence(candidate.words) for candidate in own]
            likelihoods = [c.log_likelihood for c in own if c.log_likelihood is not None]
            passages = [passage.text for passage in example.passages[:read]]
            ranking = ranked(candidates, example.concepts, passages, likelihoods)
            drafts = own[candidates.index(ranking[0])].steps if traced else ()
            steps = [*map(" ".join, drafts), ranking[0]] if traced else []
            outputs.append(Output(ranking, candidates, read, bool(truncated), steps))
        return outputs

    def _canvases(self, example: Example) -> list[Canvas]:
        settings = self._settings
        if self._template is None and settings.length is None:
            return []
        return canvases_for(
            example,
            settings.candidates,
            self._template,
            settings.length,
            self._collator.longest_output,
            derive_seed(self._seed, example.query),
        )


def _source_words(example: Example) -> int:
    return sum(text.count(" ") + 1 for text in (example.query, *(p.text for p in example.passages)))
