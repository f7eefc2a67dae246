"""What a run asks of a family before it has a model: checks, data, and the model to start with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from radi.config.schema import Config
from radi.config.training import TrainConfig
from radi.console import warn
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.footprint import Footprint, footprint_of
from radi.models.lengths import with_lengths, with_stand_in_passages
from radi.registry import MODELS, RETRIEVERS
from radi.store import StoredModel, open_model
from radi.tasks.base import Task
from radi.tasks.training_data import TrainingData

if TYPE_CHECKING:
    from radi.models.base import Model

TrainAndHoldout = tuple[Sequence[Example], list[Example]]


class TrainingSetup:
    generates_in_place = False
    """Whether `generator` leaves the model as it is, so that the holdout needs no copy of it."""

    def check(self, config: Config) -> list[str]:
        """Refuse what cannot be trained, and return what the run's user may not have meant."""
        retrieval = config.retrieval
        if retrieval.kind == "none" or retrieval.corpus or retrieval.index:
            return []
        if RETRIEVERS[retrieval.kind].has_own_passages():
            return []
        return ["retrieval.corpus is unset, so only the training sentences are searched."]

    def check_init(self, config: Config) -> None:
        if not config.train.init:
            return
        start, family = open_model(config.train.init), config.model.family
        start.storage.check_use(start, config)
        are_built_in = start.family in MODELS.built_in and family in MODELS.built_in
        if start.family != family and not are_built_in:
            raise RadiError(
                f"train.init is a {start.family} model, and cannot become a {family}; set "
                f"model.family={start.family}, or start from a {family} model"
            )

    def training_data(self, task: Task) -> TrainingData:
        return task.training_data()

    def with_passages(self, task: Task, data: TrainingData) -> TrainAndHoldout:
        return task.with_passages(data)

    def initial_model(self, config: Config, examples: Sequence[Example]) -> Model:
        """On the CPU. `config.train` has the precision and the strategy that are really used."""
        family = config.model.family
        start = open_model(config.train.init).load() if config.train.init else None
        torch.manual_seed(config.seed)
        if start is None:
            model = MODELS[family].create(config.model, examples)
            if model.name != family:
                raise RadiError(
                    f"model.family={family} makes a {model.name} model with these settings; "
                    "have its `create` return its own class"
                )
            return model
        if start.name != family:
            warn(
                f"train.init is a {start.name} model and stays one, "
                f"but the recipe's settings were chosen for {family}"
            )
        return start.for_fine_tuning(config.model, examples)

    def resumed_model(self, config: Config, stored: StoredModel) -> Model:
        return stored.load("cpu", config)

    def footprint(self, config: Config, data: TrainingData) -> Footprint:
        examples = with_stand_in_passages(config, data.train)
        config = with_lengths(self, config, examples)
        return footprint_of(self.initial_model(config, data.train), config, data, examples)

    def ema_decay(self, train: TrainConfig) -> float:
        return train.ema_decay


def setup_of(config: Config) -> TrainingSetup:
    return MODELS[config.model.family].training_setup
