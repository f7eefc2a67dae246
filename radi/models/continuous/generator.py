"""From examples with their passages to sentences: sample, then select."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch

from radi.config.schema import SampleConfig
from radi.data.records import Example, Output
from radi.models.acceleration import sampling_autocast
from radi.models.continuous.canvases import canvases_for
from radi.models.continuous.model import Canvas, DiffusionModel
from radi.models.generator import Generator
from radi.models.selection import ranked
from radi.runs.fingerprint import derive_seed
from radi.text.words import join_verbatim, write_sentence

_TEMPERATURES_FOR_VARIETY = (0.2, 0.5, 1.0)


class DiffusionGenerator(Generator):
    traces = True

    def __init__(
        self, model: DiffusionModel, settings: SampleConfig, seed: int, template: str | None = None
    ) -> None:
        self._model, self._settings, self._seed, self._template = model, settings, seed, template
        self._collator = model.collator()
        self.batch_size = max(settings.batch_size // settings.candidates, 1)
        if settings.candidates > 1:
            self.selection = f"chosen without references among {settings.candidates} candidates"

    def written(self, text: str) -> str:
        return self._collator.written(text)

    def with_template(self, template: str) -> Generator:
        return DiffusionGenerator(self._model, self._settings, self._seed, template)

    @torch.no_grad()
    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        model, settings, count = self._model, self._settings, self._settings.candidates
        device = next(model.parameters()).device
        canvases = [canvas for example in examples for canvas in self._canvases(example)]
        batch = {
            name: value.to(device) if isinstance(value, torch.Tensor) else value
            for name, value in self._collator.sampling_batch(examples, count, canvases).items()
        }
        seeds = [derive_seed(self._seed, example.query) for example in examples]
        with sampling_autocast(settings, device):
            sampled = model.sample(batch, settings, seeds, traced)
        # A canvas is a sentence, whose words and marks come without their spacing.
        outputs, join = [], _sentence if canvases else self._collator.join
        fitted = zip(batch["passages_read"].tolist(), batch["truncated"].tolist(), strict=True)
        for example, own, (read, truncated) in zip(examples, sampled, fitted, strict=True):
            candidates = [join(candidate.words) for candidate in own]
            likelihoods = [c.log_likelihood for c in own if c.log_likelihood is not None]
            passages = [passage.text for passage in example.passages[:read]]
            ranking = ranked(
                candidates,
                example.concepts,
                passages,
                likelihoods,
                model.likelihood_weight,
                settings.extra_word_penalty,
            )
            frames = own[candidates.index(ranking[0])].steps if traced else ()
            steps = [*map(join_verbatim, frames[:-1]), ranking[0]] if traced else []
            output = Output(ranking[0], read, bool(truncated), candidates, ranking[1:], steps)
            outputs.append(replace(output, model_calls=round(sum(one.passes for one in own))))
        return outputs

    def alternatives(self, example: Example, output: Output, count: int) -> Sequence[str]:
        """From ever noisier samples, while there are too few."""
        found, settings = [output.prediction, *output.alternatives], self._settings
        for temperature in _TEMPERATURES_FOR_VARIETY:
            if len(found) > count:
                break
            noisier = max(temperature, settings.temperature)
            settings = replace(settings, temperature=noisier, candidates=4 * count)
            seed = derive_seed(self._seed, temperature)
            (more,) = DiffusionGenerator(self._model, settings, seed, self._template).generate(
                [example]
            )
            found = list(
                dict.fromkeys([*found, *filter(None, [more.prediction, *more.alternatives])])
            )
        return found[1 : count + 1]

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


def _sentence(words: Sequence[str]) -> str:
    return write_sentence(join_verbatim(words).split())
