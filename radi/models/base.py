"""What training and generation know about a model family."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from tokenizers import Tokenizer
from torch import Tensor, nn

from radi.config.model import ModelConfig
from radi.config.schema import SampleConfig
from radi.data.records import Example

Batch = dict[str, Any]
"""Tensors and plain values. `passages_read` and `truncated`, a tensor each with an entry per
example, say how many passages fitted and whether any of the source was lost."""

Canvas = list[str | None]
"""An output's places: each holds a fixed word, or None for one that the model writes."""
FREE = -1
"""Stands for None in a canvas of ids."""


class Candidate(NamedTuple):
    words: list[str]
    """Whole words and punctuation marks; a canvas's are as they were typed."""
    log_likelihood: float | None = None
    """Its mean over the words, where the family has one."""
    steps: Sequence[list[str]] = ()
    """If traced: the model's guess at the words after each step."""


class Loss(NamedTuple):
    """One part's share of the global batch: added over all parts, each value is a batch mean."""

    total: Tensor
    terms: dict[str, Tensor]
    feedback: Tensor | None = None
    """(draws, n), for `DiffusionModel.observe`."""


class Collator(Protocol):
    """Examples to tensors. It holds no weights, so that loader processes can take a copy."""

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        """A batch for each of `parts` of a global batch, whose examples have one reference each.

        All randomness derives from `seed` and the position in `examples`, and all that the
        batch shares is fixed before it is split.
        """

    @property
    def longest_output(self) -> int:
        """The most places that a canvas can have."""

    def padded_length(self, example: Example) -> int:
        """The length that a training batch pads to its longest, for `train.group_by_length`."""

    def sampling_batch(
        self, examples: Sequence[Example], candidates: int, canvases: Sequence[Canvas] = ()
    ) -> Batch:
        """The sources of `examples`, each once, and a canvas for every row or for none.

        References are not read.
        """


class DiffusionModel(nn.Module, ABC):
    """A network with its collator and loss. `forward` is the training loss."""

    family: ClassVar[str]
    reads: ClassVar[tuple[str, ...]]
    """Its config keys, of those that only some models read."""
    steady_shapes: ClassVar[bool]
    """Whether a batch's calls of the denoiser all have the same shapes, as CUDA graphs need."""
    tokenizer: Tokenizer
    denoiser: nn.Module

    @classmethod
    @abstractmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> DiffusionModel:
        """A model to train on `examples`, from `config.pretrained` or from nothing."""

    @classmethod
    @abstractmethod
    def from_description(cls, description: dict[str, Any], tokenizer: Tokenizer) -> DiffusionModel:
        """The same architecture again, with untrained weights and without any download."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that `from_description` needs, as JSON values."""

    @abstractmethod
    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> DiffusionModel:
        """A model with these weights, and the settings of `config` that are not architecture."""

    @abstractmethod
    def collator(self) -> Collator: ...

    def training_collator(self, examples: Sequence[Example]) -> Collator:
        """A collator that has done, once, what each epoch over `examples` would repeat."""
        return self.collator()

    @abstractmethod
    def blocks(self) -> list[nn.Module]:
        """The repeated layers: the units of sharding and of gradient checkpointing.

        In training, a block's parameters are used only inside its own `forward`.
        """

    @abstractmethod
    def forward(self, batch: Batch) -> Loss: ...

    def observe(self, feedback: Tensor) -> None:
        """After each optimiser step: the `feedback` of the whole global batch, in its order."""

    def hub_weights(self) -> dict[str, Tensor]:
        """The weights that it started from, if the hub keeps them at a pinned commit."""
        return {}

    def training_state(self) -> dict[str, Tensor]:
        """What `observe` has gathered. It belongs in a checkpoint, not in an exported model."""
        return {}

    def load_training_state(self, state: dict[str, Tensor]) -> None:
        """The reverse of `training_state`."""

    @abstractmethod
    def check_sampling(self, settings: SampleConfig) -> None:
        """Refuse settings that `write` could not follow."""

    @abstractmethod
    def write(
        self, batch: Batch, settings: SampleConfig, seeds: Sequence[int], traced: bool = False
    ) -> list[list[Candidate]]:
        """Up to `settings.candidates` for each example of a sampling batch, from its own seed.

        A family hands `radi.diffusion.samplers` its `estimate(x_t, level, state)`.
        """
