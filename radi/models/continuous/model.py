"""A model that diffuses embeddings: how it is stored, and what its generator asks of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from radi.config.schema import Config, SampleConfig
from radi.data.records import Example
from radi.diffusion.guidance import Step
from radi.diffusion.samplers import RowNoise
from radi.models.acceleration import accelerated
from radi.models.base import Batch, Collator, Model
from radi.models.continuous.compact import changes, packed, unpacked, with_changes
from radi.models.generator import Generator
from radi.models.storage import Storage
from radi.runs.fingerprint import derive_seed
from radi.store import CHANGES_VERSION, FORMAT_VERSION, SENTENCES, StoredModel, parsed, write_folder
from radi.text.words import write_sentence

TOKENIZER = "tokenizer.json"
Callback = Callable[[Step], object]


class Candidate(NamedTuple):
    words: list[str]
    """Whole words and punctuation marks; a template's are as they were typed."""
    log_likelihood: float | None = None
    """Its mean over the words, where the family has one."""
    steps: Sequence[list[str]] = ()
    """If traced: the model's guess at the words after each step."""
    passes: float = 0
    """Its share of the times that a row went through the denoiser."""


def candidate_noise(seeds: Sequence[int], settings: SampleConfig) -> RowNoise:
    """An example's first row has `sample.temperature`; the others, `exploration` if higher."""
    count, exploration = settings.candidates, max(settings.temperature, settings.exploration)
    scales = [settings.temperature] + [exploration] * (count - 1)
    row_seeds = [derive_seed(seed, number) for seed in seeds for number in range(count)]
    return RowNoise(row_seeds, scales * len(seeds))


class SamplingCollator(Collator):
    def join(self, words: Sequence[str]) -> str:
        """The text of a candidate's words."""
        return write_sentence(words)

    @property
    def longest_output(self) -> int:
        """The most words of an output, if each is one token."""
        raise NotImplementedError

    def sampling_batch(
        self, examples: Sequence[Example], candidates: int, lengths: Sequence[Sequence[int]] = ()
    ) -> Batch:
        """The sources of `examples`, each once, and their constraints. References are not read.

        Under a template or a length, `lengths` has the words of each example's candidates.
        """
        raise NotImplementedError


class _Storage(Storage):
    def save(self, stored: StoredModel, folder: Path, card: str | None, compact: bool) -> None:
        model: Any = stored.load()
        weights, files, version = model.state_dict(), model.files(), FORMAT_VERSION
        if compact:
            start = model.hub_weights()
            weights = packed(changes(weights, start))
            if start:
                version = CHANGES_VERSION
                files = {} if model.tokenizer_on_hub else files
        write_folder(folder, replace(stored, version=version, files=files), weights, card)


class DiffusionModel(Model):
    storage = _Storage(TOKENIZER, SENTENCES)
    steady_shapes: ClassVar[bool]
    """Whether a batch's calls of the denoiser all have the same shapes, as CUDA graphs need."""
    tokenizer_on_hub: ClassVar[bool] = False
    """Whether it is the hub model's own, which a compact model then need not hold."""
    likelihood_weight: ClassVar[float] = 2.0
    """In the choice among candidates."""
    follows: ClassVar[tuple[str, ...]]
    """The constraints that it honours."""
    tokenizer: Tokenizer
    denoiser: nn.Module

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def target_length(self) -> int:
        raise NotImplementedError

    def on_device(self, batch: Batch) -> Batch:
        return {k: v.to(self.device) if isinstance(v, Tensor) else v for k, v in batch.items()}

    @classmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> DiffusionModel:
        """The reverse of `describe`, without any download."""
        raise NotImplementedError

    def collator(self) -> SamplingCollator:
        raise NotImplementedError

    def sample(
        self,
        examples: Sequence[Example],
        batch: Batch,
        settings: SampleConfig,
        seeds: Sequence[int],
        traced: bool = False,
        callback: Callback | None = None,
    ) -> list[list[Candidate]]:
        """Up to `settings.candidates` for each example of a sampling batch, from its own seed."""
        raise NotImplementedError

    def hub_weights(self) -> dict[str, Tensor]:
        """The weights that it started from, if the hub keeps them at a pinned commit."""
        return {}

    def generator(self, config: Config) -> Generator:
        from radi.models.continuous.generator import DiffusionGenerator

        self.check_sampling(config.sample)
        return DiffusionGenerator(accelerated(self, config.sample), config.sample, config.seed)

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        return self.collator()

    def files(self) -> dict[str, bytes]:
        return {TOKENIZER: self.tokenizer.to_str().encode()}

    @classmethod
    def from_stored(cls, stored: StoredModel) -> DiffusionModel:
        tokenizer = parsed(stored.files, TOKENIZER, Tokenizer.from_buffer, stored.name)
        model = cls.from_description(stored.description, tokenizer)
        weights = unpacked(stored.read_weights())
        if stored.version == CHANGES_VERSION:
            weights = with_changes(model.hub_weights(), weights)
        model.load_state_dict(weights)
        return model
