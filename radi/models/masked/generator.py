"""Answers from a masked diffusion model: prompt, unmask, cut at the first end token."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from radi.config.schema import Config
from radi.data.records import Example, Output
from radi.models.generator import Generator
from radi.models.masked.backbone import Backbone
from radi.models.masked.sampler import check_decoding, prompt_limit, unmask_batch
from radi.runs.fingerprint import derive_seed
from radi.tasks.prompts import Fitted, fit_prompt, question_prompt


class Prompter:
    """The same for training and for answering. It holds no weights, so that loaders can copy it."""

    def __init__(self, backbone: Backbone, config: Config) -> None:
        self._vocabulary, self._instruction = backbone.vocabulary, config.qa.instruction
        self._limit = prompt_limit(backbone, config.masked)

    def __call__(self, example: Example) -> Fitted:
        return fit_prompt(example, self._encode, self._limit)

    def _encode(self, example: Example) -> list[int]:
        return self._vocabulary.prompt(question_prompt(example, self._instruction))


class MaskedGenerator(Generator):
    traces = True

    def __init__(self, backbone: Backbone, config: Config) -> None:
        check_decoding(backbone.kind, config.masked)
        self._backbone, self._config = backbone, config
        self._prompter = Prompter(backbone, config)
        self.batch_size = config.masked.batch_size

    @property
    def details(self) -> dict[str, Any]:
        return {"strategy": self._config.masked.strategy}

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        config, vocabulary = self._config, self._backbone.vocabulary
        prompts = list(map(self._prompter, examples))
        history, calls = unmask_batch(
            self._backbone,
            [prompt.token_ids for prompt in prompts],
            [vocabulary.query(example.query) for example in examples],
            [derive_seed(config.seed, example.query) for example in examples],
            config.masked,
        )
        return [
            Output(
                vocabulary.text(canvases[-1]),
                prompt.passages_read,
                prompt.truncated,
                steps=list(map(vocabulary.partial_text, canvases)) if traced else (),
                generated_tokens=config.masked.gen_length,
                model_calls=calls,
                at_limit=set(vocabulary.end_ids).isdisjoint(canvases[-1]),
            )
            for prompt, canvases in zip(prompts, history.transpose(0, 1).tolist(), strict=True)
        ]
