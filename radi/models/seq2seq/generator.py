"""Transformers' own beam search and sampling, and the choice that the other families make too."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList

from radi.config.schema import SampleConfig
from radi.data.constraints import NAMES
from radi.data.records import Example, Output
from radi.models.acceleration import quantised, sampling_autocast
from radi.models.generator import Generator
from radi.models.selection import ranked
from radi.models.seq2seq.collator import Collator
from radi.models.seq2seq.constraints import Constrained
from radi.models.variety import other_scenes
from radi.runs.fingerprint import derive_seed
from radi.text.words import write_sentence

if TYPE_CHECKING:
    from radi.models.seq2seq.model import Seq2Seq

_LIKELIHOOD_WEIGHT = 1.0
"""Chosen on CommonGen's holdout."""


class Seq2SeqGenerator(Generator):
    follows = NAMES

    def __init__(self, model: Seq2Seq, settings: SampleConfig, seed: int) -> None:
        self._model, self.defaults = quantised(model, settings), settings
        self._collator = Collator(model.tokenizer, model.config)
        self._choose_decoding(settings, seed)

    def _choose_decoding(self, settings: SampleConfig, seed: int) -> None:
        self._settings, self._seed = settings, seed
        count = settings.candidates
        self._options: dict[str, Any]
        if settings.temperature:
            self._options = {"do_sample": True, "temperature": settings.temperature, "top_k": 0}
            # A sampled example owns its seed only when it is alone in its batch.
            self._rows, self.batch_size = count, 1
        else:
            self._rows = max(settings.beams, count)
            self._options = {"num_beams": self._rows}
            self.batch_size = max(settings.batch_size // self._rows, 1)
            self.selection = f"beam search of width {self._rows}"
        if count > 1:
            among = "samples" if settings.temperature else "beams"
            self.selection = f"chosen without references among {count} {among}"

    def written(self, text: str) -> str:
        return self._collator.written(text)

    @torch.no_grad()
    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        count = self._settings.candidates
        batch = self._collator.sources(examples)
        checked = any(example.constraints.checkable for example in examples)
        limits = [Constrained(examples, self._collator.spelling)] if checked else []
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(self._seed, examples[0].query))
            tokens, likelihoods, steps = self._write(batch, limits)
        texts = self._collator.texts(tokens.tolist())
        for row, ids in enumerate(tokens.tolist() if limits else ()):
            words = limits[0].words(row // count, ids)
            if words:
                texts[row] = write_sentence(words)
        outputs = []
        fitted = zip(batch["passages_read"].tolist(), batch["truncated"].tolist(), strict=True)
        for at, (example, (read, truncated)) in enumerate(zip(examples, fitted, strict=True)):
            own = slice(at * count, (at + 1) * count)
            candidates = texts[own]
            passages = [passage.text for passage in example.passages[:read]]
            best, *others = ranked(
                candidates,
                example,
                passages,
                likelihoods[own],
                _LIKELIHOOD_WEIGHT,
                self._settings.extra_word_penalty,
            )
            output = Output(best, read, truncated, candidates, others)
            full = self._collator.fills(best, self._model.config.target_length)
            outputs.append(replace(output, model_calls=steps * self._rows, at_limit=full))
        return outputs

    def alternatives(self, example: Example, output: Output, count: int) -> Sequence[str]:
        def sampled(changed: Example, settings: SampleConfig, turn: int) -> Output:
            generator = copy.copy(self)
            generator._choose_decoding(settings, derive_seed(self._seed, turn))
            return generator.generate([changed])[0]

        longest = self._model.config.target_length - 3  # Less its start, full stop and end.
        return other_scenes(example, output, count, self._settings, longest, sampled)

    def _write(
        self, batch: dict[str, Tensor], limits: list[Constrained]
    ) -> tuple[Tensor, list[float], int]:
        """The candidates, their mean log-likelihoods if there is a choice, and the steps."""
        model, settings = self._model, self._settings
        device, choosing = model.network.device, settings.candidates > 1
        with sampling_autocast(settings, device):
            written = model.network.generate(
                **model.encode({name: value.to(device) for name, value in batch.items()}),
                **self._options,
                logits_processor=LogitsProcessorList(limits),
                num_return_sequences=settings.candidates,
                max_new_tokens=model.config.target_length,
                return_dict_in_generate=True,
                output_scores=True,
                output_logits=choosing and bool(settings.temperature),
            )
        tokens, steps = written.sequences[:, 1:], len(written.scores)
        if not choosing:
            return tokens, [], steps
        if not settings.temperature:
            return tokens, written.sequences_scores.tolist(), steps
        chosen = torch.stack(written.logits, 1).float().log_softmax(-1).gather(2, tokens[..., None])
        said = tokens != model.tokenizer.pad_token_id
        means = chosen[..., 0].where(said, 0).sum(1) / said.sum(1).clamp(min=1)
        return tokens, means.tolist(), steps
