"""A model family: its network and loss, its batches, and what a model folder keeps of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from radi.config.model import ModelConfig
from radi.config.schema import Config, SampleConfig
from radi.data.order import Order, PairOrder
from radi.data.records import Example
from radi.diffusion.timesteps import UniformTimesteps
from radi.models.generator import Generator
from radi.models.storage import Storage
from radi.models.training_setup import TrainingSetup
from radi.registry import Component
from radi.store import SENTENCES, StoredModel
from radi.tasks.training_data import TrainingData

Batch = dict[str, Any]
"""Tensors and plain values. `passages_read` and `truncated`, if there, are logged: a tensor each
with an entry per example."""
Device = torch.device | str | None


class Loss(NamedTuple):
    """One part's share of the global batch: added over all parts, each value is a batch mean."""

    total: Tensor
    terms: dict[str, Tensor]
    feedback: Tensor | None = None
    """(draws, 2): each draw's timestep and loss, for `Model.loss_observer`."""


class Collator:
    """Examples to batches. It holds no weights, so that loader processes can take a copy."""

    accumulates: ClassVar[bool] = True
    """Whether a device can take its share of a batch in parts."""

    def order(self, config: Config, data: TrainingData, examples: Sequence[Example]) -> Order:
        return PairOrder(examples, config, self.padded_length)

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        """A batch for each of `parts` of a global batch, whose examples have one reference each.

        All randomness derives from `seed` and the position in `examples`, and all that the
        batch shares is fixed before it is split.
        """
        return [{"examples": examples[part], "global_size": len(examples)} for part in parts]

    def padded_length(self, example: Example) -> int:
        """The length that a training batch pads to its longest, for `train.group_by_length`."""
        return len(example.references[0].split())

    def lengths(self, example: Example) -> tuple[int, int] | None:
        """The source and target lengths that keep it whole, if the family has such limits."""
        return None

    def fills(self, text: str, target_length: int) -> bool:
        """Whether an output leaves no room for another token."""
        needed = self.lengths(Example(references=(text,)))
        return needed is not None and needed[1] >= target_length

    def written(self, text: str) -> str:
        """What the model would write, had it learned `text` by heart."""
        return text


class Model(nn.Module, Component):
    """A network with its loss. Override `create`, `forward` and `generator`."""

    training_setup: ClassVar[TrainingSetup] = TrainingSetup()
    storage: ClassVar[Storage] = Storage(SENTENCES)
    loss_observer: UniformTimesteps | None = None
    """It sees the whole batch's `Loss.feedback` after each step. Checkpoints keep its state."""

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> Model:
        """A model to train on `examples`."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Loss:
        raise NotImplementedError

    def generator(self, config: Config) -> Generator:
        """It may change the model, for speed."""
        raise NotImplementedError

    def check_sampling(self, settings: SampleConfig) -> None:
        """Refuse settings that it could not generate with, before a run spends hours on it."""

    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> Model:
        """A model with these weights, and the settings of `config` that are not architecture."""
        return self

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        return Collator()

    def blocks(self) -> list[nn.Module]:
        """The repeated layers: the units of sharding, compiling and gradient checkpointing.

        In training, a block's parameters are used only inside its own `forward`.
        """
        return []

    def describe(self) -> dict[str, Any]:
        """JSON values for `from_stored`."""
        return {}

    def files(self) -> dict[str, bytes]:
        return {}

    def stored_weights(self) -> dict[str, Tensor]:
        return self.state_dict()

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Model:
        """The reverse of `describe`, `files` and `stored_weights`, on the CPU."""
        return load_tied(cls.create(stored.config.model, ()), stored.read_weights())


def set_dropout(network: nn.Module, rate: float) -> None:
    for part in network.modules():
        if isinstance(part, nn.Dropout):
            part.p = rate


def tied_weights(network: nn.Module) -> dict[str, str]:
    """For each further name of a shared weight, its first."""
    first = {weight: name for name, weight in network.named_parameters()}
    named = network.named_parameters(remove_duplicate=False)
    return {name: first[weight] for name, weight in named if first[weight] != name}


def load_tied(model: Model, weights: dict[str, Tensor]) -> Model:
    """A shared weight is averaged, and may be stored, under its first name alone."""
    repeats = {name: weights[first] for name, first in tied_weights(model).items()}
    model.load_state_dict(weights | repeats)
    return model
