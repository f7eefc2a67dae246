"""From examples with their passages to sentences: sample, then select."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, groupby, islice

import torch

from radi.config.schema import SampleConfig
from radi.data.constraints import Constraints
from radi.data.records import Example, Output
from radi.errors import RadiError
from radi.models.acceleration import sampling_autocast
from radi.models.continuous.model import Callback, Candidate, DiffusionModel
from radi.models.generator import Generator
from radi.models.selection import ranked
from radi.models.variety import other_scenes
from radi.runs.fingerprint import derive_seed
from radi.text.templates import GAP, ONE_WORD, fewest_words, words_of
from radi.text.words import join_verbatim, write_sentence

_LENGTH_OFFSETS = (0, 1, -1, 2, -2, 3, 0, 1)


class DiffusionGenerator(Generator):
    traces = True

    def __init__(
        self,
        model: DiffusionModel,
        settings: SampleConfig,
        seed: int,
        callback: Callback | None = None,
    ) -> None:
        self._model, self._settings, self._seed, self._callback = model, settings, seed, callback
        self._collator, self.follows, self.defaults = model.collator(), model.follows, settings
        self.batch_size = max(settings.batch_size // settings.candidates, 1)
        if settings.candidates > 1:
            self.selection = f"chosen without references among {settings.candidates} candidates"

    def written(self, text: str) -> str:
        return self._collator.written(text)

    def with_callback(self, callback: Callback) -> Generator:
        return DiffusionGenerator(self._model, self._settings, self._seed, callback)

    @torch.no_grad()
    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        if self._settings.strength == 1:
            examples = [replace(e, constraints=replace(e.constraints, draft="")) for e in examples]

        def kind(at: int) -> tuple[bool, bool]:
            """Rows that are sampled together all have a draft or none, and so for a template."""
            asked = examples[at].constraints
            return asked.shapes_the_output, bool(asked.draft)

        outputs: dict[int, Output] = {}
        for _, alike in groupby(sorted(range(len(examples)), key=kind), kind):
            group = {at: examples[at] for at in alike}
            outputs |= zip(group, self._write([*group.values()], traced), strict=True)
        return [outputs[at] for at in range(len(examples))]

    def alternatives(self, example: Example, output: Output, count: int) -> Sequence[str]:
        def sampled(changed: Example, settings: SampleConfig, turn: int) -> Output:
            seed = derive_seed(self._seed, turn)
            return DiffusionGenerator(self._model, settings, seed).generate([changed])[0]

        longest = self._collator.longest_output - 1  # The full stop takes a token.
        edits = "draft" in self.follows and 0 < self._settings.strength < 1
        return other_scenes(example, output, count, self._settings, longest, sampled, edits)

    def _write(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        model, settings = self._model, self._settings
        shaped = examples[0].constraints.shapes_the_output
        lengths = self._lengths(examples) if shaped else ()
        batch = model.on_device(
            self._collator.sampling_batch(examples, settings.candidates, lengths)
        )
        seeds = [derive_seed(self._seed, example.query) for example in examples]
        with sampling_autocast(settings, model.device):
            sampled = model.sample(examples, batch, settings, seeds, traced, self._callback)
        fitted = zip(batch["passages_read"].tolist(), batch["truncated"].tolist(), strict=True)
        return [
            self._chosen(example, own, read, bool(truncated), traced)
            for example, own, (read, truncated) in zip(examples, sampled, fitted, strict=True)
        ]

    def _chosen(
        self, example: Example, own: Sequence[Candidate], read: int, truncated: bool, traced: bool
    ) -> Output:
        asked = example.constraints
        # A template's words and marks come without their spacing.
        join = _sentence if asked.shapes_the_output else self._collator.join
        candidates = [join(candidate.words) for candidate in own]
        if asked.draft and not self._settings.strength and asked.met_by(asked.draft):
            candidates = [asked.draft] * len(own)
        best, *others = ranked(
            candidates,
            example,
            [passage.text for passage in example.passages[:read]],
            [one.log_likelihood for one in own if one.log_likelihood is not None],
            self._model.likelihood_weight,
            self._settings.extra_word_penalty,
        )
        frames = own[candidates.index(best)].steps if traced else ()
        steps = [*map(join_verbatim, frames[:-1]), best] if traced else []
        calls = round(sum(one.passes for one in own))
        full = self._collator.fills(best, self._model.target_length)
        return Output(
            best, read, truncated, candidates, others, steps, model_calls=calls, at_limit=full
        )

    def _lengths(self, examples: Sequence[Example]) -> list[list[int]]:
        """Each candidate's words. Open gaps vary around what the model writes when it is free."""
        most, count = self._collator.longest_output, self._settings.candidates
        is_open = [not e.constraints.length and GAP in e.constraints.parts for e in examples]
        free = [
            replace(example, constraints=Constraints(banned=example.constraints.banned))
            for example, wanted in zip(examples, is_open, strict=True)
            if wanted
        ]
        single = copy.copy(self)  # With this collator, whose spellings are cached.
        single._settings, single._callback = replace(self._settings, candidates=1), None
        usual = iter(single._write(free, traced=False) if free else ())
        lengths = []
        for example, wanted in zip(examples, is_open, strict=True):
            asked = example.constraints
            least = asked.length or fewest_words(asked.parts)
            if least > most:
                raise RadiError(f"this model writes at most {most} words; ask for fewer")
            words = _words_with(asked, next(usual).prediction) if wanted else least
            offsets = islice(cycle(_LENGTH_OFFSETS if wanted else [0]), count)
            lengths.append([min(max(words + offset, least), most) for offset in offsets])
        return lengths


def _words_with(asked: Constraints, sentence: str) -> int:
    """Of the sentence, if about half of the template's words that it lacks come on top."""
    said = words_of((asked.draft or sentence).lower())
    fixed = words_of(" ".join(part for part in asked.parts if part != ONE_WORD).lower())
    return len(said) + (sum(word not in said for word in fixed) + 1) // 2


def _sentence(words: Sequence[str]) -> str:
    return write_sentence(join_verbatim(words).split())
