"""What training, the store and evaluation know about a model family."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from radi.config.model import ModelConfig
from radi.config.schema import Config
from radi.config.training import TrainConfig
from radi.console import warn
from radi.data.order import Order, PairOrder
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.footprint import Footprint, footprint_of
from radi.models.generator import Generator
from radi.models.lengths import with_lengths, with_stand_in_passages
from radi.registry import MODELS, RETRIEVERS, Component
from radi.runs.devices import local_device
from radi.runs.fingerprint import weights_fingerprint
from radi.store import SENTENCES, StoredModel, open_model, write_folder
from radi.tasks.base import Task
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
    """(draws, n), for `Model.observe`."""


class Collator:
    """Examples to batches. It holds no weights, so that loader processes can take a copy."""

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

    file_names: ClassVar[tuple[str, ...]] = (SENTENCES,)
    """Its files beside config.json and the weights."""
    accumulates: ClassVar[bool] = True
    """Whether a device can take its share of a batch in parts."""
    generates_in_place: ClassVar[bool] = False
    """Whether `generator` leaves the model as it is, so that the holdout needs no copy of it."""

    @property
    def family(self) -> str:
        return self.name

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> Model:
        """A model to train on `examples`."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Loss:
        raise NotImplementedError

    def generator(self, config: Config) -> Generator:
        """It may change the model, for speed."""
        raise NotImplementedError

    # Training

    @classmethod
    def check(cls, config: Config) -> list[str]:
        """Refuse what cannot be trained, and return what the run's user may not have meant."""
        retrieval = config.retrieval
        if retrieval.kind == "none" or retrieval.corpus or retrieval.index:
            return []
        if RETRIEVERS[retrieval.kind].has_own_passages():
            return []
        return ["retrieval.corpus is unset, so only the training sentences are searched."]

    @classmethod
    def check_teacher(cls, config: Config) -> None:
        """Refuse a `train.teacher` that it cannot learn from."""
        from radi.models.lookup import find_teacher

        find_teacher(config)

    @classmethod
    def training_data(cls, task: Task) -> TrainingData:
        return task.training_data()

    @classmethod
    def with_passages(
        cls, task: Task, data: TrainingData
    ) -> tuple[Sequence[Example], list[Example]]:
        return task.with_passages(data)

    @classmethod
    def check_init(cls, config: Config) -> None:
        if not config.train.init:
            return
        start = open_model(config.train.init)
        MODELS[start.family].check_use(start, config)
        are_built_in = start.family in MODELS.built_in and cls.name in MODELS.built_in
        if start.family != cls.name and not are_built_in:
            raise RadiError(
                f"train.init is a {start.family} model, and cannot become a {cls.name}; set "
                f"model.family={start.family}, or start from a {cls.name} model"
            )

    @classmethod
    def for_training(
        cls, config: Config, examples: Sequence[Example], resumed: StoredModel | None
    ) -> Model:
        """On the CPU. `config.train` has the precision and the strategy that are really used."""
        if resumed:
            return resumed.load("cpu", config)
        start = open_model(config.train.init).load() if config.train.init else None
        torch.manual_seed(config.seed)
        if start is None:
            model = cls.create(config.model, examples)
            if model.family != cls.name:
                raise RadiError(
                    f"model.family={cls.name} makes a {model.family} model with these settings; "
                    "have its `create` return its own class"
                )
            return model
        if start.family != cls.name:
            warn(
                f"train.init is a {start.family} model and stays one, "
                f"but the recipe's settings were chosen for {cls.name}"
            )
        return start.for_fine_tuning(config.model, examples)

    @classmethod
    def footprint(cls, config: Config, data: TrainingData) -> Footprint:
        examples = with_stand_in_passages(config, data.train)
        config = with_lengths(cls, config, examples)
        return footprint_of(cls.for_training(config, data.train, None), config, data, examples)

    def for_fine_tuning(self, config: ModelConfig, examples: Sequence[Example]) -> Model:
        """A model with these weights, and the settings of `config` that are not architecture."""
        return self

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        return Collator()

    def order(
        self, config: Config, data: TrainingData, examples: Sequence[Example], collator: Any
    ) -> Order:
        return PairOrder(examples, config, collator.padded_length)

    def blocks(self) -> list[nn.Module]:
        """The repeated layers: the units of sharding, compiling and gradient checkpointing.

        In training, a block's parameters are used only inside its own `forward`.
        """
        return []

    def ema_decay(self, train: TrainConfig) -> float:
        return train.ema_decay

    def observe(self, feedback: Tensor) -> None:
        """After each optimiser step: the `feedback` of the whole global batch, on the device."""

    def training_state(self) -> dict[str, Tensor]:
        """What `observe` has gathered. It belongs in a checkpoint, not in an exported model."""
        return {}

    def load_training_state(self, state: dict[str, Tensor]) -> None:
        """The reverse of `training_state`."""

    # Storage

    def describe(self) -> dict[str, Any]:
        """JSON values for `from_stored`."""
        return {}

    def files(self) -> dict[str, bytes]:
        return {}

    def stored_weights(self) -> dict[str, Tensor]:
        return self.state_dict()

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Model:
        """The same architecture again, with untrained weights."""
        return cls.create(stored.config.model, ())

    @classmethod
    def load(cls, stored: StoredModel, config: Config, device: Device) -> Model:
        with torch.random.fork_rng(devices=[]):
            model = cls.from_stored(stored)
            model.load_state_dict(model.read_weights(stored))
        return model.to(device or local_device())

    def read_weights(self, stored: StoredModel) -> dict[str, Tensor]:
        return stored.read_weights()

    @classmethod
    def save(
        cls, stored: StoredModel, folder: Path, card: str | None = None, compact: bool = False
    ) -> None:
        if compact:
            raise RadiError(f"--compact is not for {cls.name} models; leave it out")
        write_folder(folder, stored, {k: v.clone() for k, v in stored.read_weights().items()}, card)

    @classmethod
    def card_facts(cls, stored: StoredModel) -> dict[str, Any]:
        """For an export, after refusing settings that the model could not decode with."""
        model = stored.load()
        facts = {"Parameters": f"{sum(weight.numel() for weight in model.parameters()):,}"}
        model.generator(stored.config)
        return facts

    @classmethod
    def defaults_for(cls, name: str, description: dict[str, Any]) -> Config | None:
        """Settings for a model that radi did not write, if its config.json is of this family."""
        return None

    # Generating

    @classmethod
    def check_use(cls, stored: StoredModel, config: Config) -> None:
        """Refuse a task that it is not made for."""
        if config.data.task == "qa" and stored.config.data.task != "qa":
            raise RadiError(
                f"{stored.name} was not trained to answer questions; use a masked model or "
                "llm:NAME, or give this one its own kind of input with 'radi generate'"
            )

    def identity(self, stored: StoredModel, config: Config) -> dict[str, Any]:
        """`name`, and whatever else tells its results from those of other weights."""
        known: dict[str, Any] = {
            key: stored.origin[key] for key in ("step", "weights") if key in stored.origin
        }
        if config.sample.precision == "int8" and next(self.parameters()).device.type == "cpu":
            known["approximate"] = True
        return {"name": self.family, **known, "fingerprint": weights_fingerprint(self.parameters())}


def tied_weights(network: nn.Module) -> dict[str, str]:
    """For each further name of a shared weight, its first."""
    first = {weight: name for name, weight in network.named_parameters()}
    named = network.named_parameters(remove_duplicate=False)
    return {name: first[weight] for name, weight in named if first[weight] != name}
