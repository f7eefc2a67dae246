"""What the training of a dense retriever and of a reranker share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch

from radi.config.schema import Config
from radi.config.training import TrainConfig
from radi.data.records import Example, Output
from radi.errors import RadiError
from radi.models.base import Model, load_tied
from radi.models.footprint import Footprint
from radi.models.generator import Generator
from radi.models.storage import Storage
from radi.models.training_setup import TrainingSetup
from radi.registry import MODELS
from radi.retrieval.selection import query_of
from radi.store import StoredModel
from radi.tasks.base import Task
from radi.tasks.training_data import TrainingData

_HOLDOUT_HITS = 20
_CAPTION_TOKENS = 32


class ScorerSetup(TrainingSetup):
    def training_data(self, task: Task) -> TrainingData:
        return replace(task.training_data(), final_split=None, notes=[])

    def holdout_with_hits(self, task: Task, data: TrainingData) -> list[Example]:
        search = task.search("train", data.train_sentences, data.blocked_references)
        extra = max(_HOLDOUT_HITS - task.config.retrieval.top_k, 0)
        return search.attach(data.holdout[: task.config.eval.limit], extra=extra).examples

    def initial_model(self, config: Config, examples: Sequence[Example]) -> Model:
        torch.manual_seed(config.seed)
        return MODELS[config.model.family](config)

    def footprint(self, config: Config, data: TrainingData) -> Footprint:
        """For passages as long as a caption."""
        model = replace(config.model, source_length=_CAPTION_TOKENS * (config.retrieval.top_k + 1))
        return super().footprint(replace(config, model=model), data)._replace(exact=True)

    def ema_decay(self, train: TrainConfig) -> float:
        """Only on request: a retriever's run ends in its raw weights otherwise."""
        return 0.0 if train.ema_decay == TrainConfig().ema_decay else train.ema_decay


class ScorerStorage(Storage):
    usage: ClassVar[str]
    """The keys that put it to use."""

    def check_use(self, stored: StoredModel, config: Config) -> None:
        raise RadiError(
            f"{stored.name}: holds a retriever, which writes no text; use it as {self.usage}"
        )


class PassageScorer(Model, Generator):
    """Made from the whole config. On the holdout, its output is the hit that it ranks first."""

    selection = f"the encoder's first among {_HOLDOUT_HITS} hits"

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        raise NotImplementedError

    def generator(self, config: Config) -> Generator:
        return self

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        outputs = []
        for example in examples:
            texts = [passage.text for passage in example.passages] or [""]
            best = self.score(query_of(example), texts).argmax()
            outputs.append(Output(texts[best], len(example.passages)))
        return outputs

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Model:
        return load_tied(cls(stored.config), stored.read_weights())
