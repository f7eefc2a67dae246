"""What the training of a dense retriever and of a reranker share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from radi.config.schema import Config
from radi.config.training import TrainConfig
from radi.data.records import Example, Output
from radi.errors import RadiError
from radi.models.base import Model
from radi.models.footprint import Footprint
from radi.models.generator import Generator
from radi.retrieval.selection import query_of
from radi.store import StoredModel
from radi.tasks.base import Task
from radi.tasks.training_data import TrainingData

_HOLDOUT_HITS = 20
_CAPTION_TOKENS = 32


class PassageScorer(Model, Generator):
    """On the holdout, its output is the hit that it ranks first."""

    file_names = ()
    selection = f"the encoder's first among {_HOLDOUT_HITS} hits"
    usage: ClassVar[str]
    """The keys that put it to use."""

    def __init__(self, config: Config) -> None:
        super().__init__()

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        raise NotImplementedError

    def set_dropout(self, rate: float) -> None:
        for part in self.modules():
            if isinstance(part, nn.Dropout):
                part.p = rate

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
    def training_data(cls, task: Task) -> TrainingData:
        return replace(task.training_data(), final_split=None, notes=[])

    @classmethod
    def holdout_with_hits(cls, task: Task, data: TrainingData) -> list[Example]:
        search = task.search("train", data.train_sentences, data.blocked_references)
        extra = max(_HOLDOUT_HITS - task.config.retrieval.top_k, 0)
        return search.attach(data.holdout[: task.config.eval.limit], extra=extra).examples

    @classmethod
    def for_training(
        cls, config: Config, examples: Sequence[Example], resumed: StoredModel | None
    ) -> Model:
        torch.manual_seed(config.seed)
        return resumed.load("cpu", config) if resumed else cls(config)

    @classmethod
    def footprint(cls, config: Config, data: TrainingData) -> Footprint:
        """For passages as long as a caption."""
        model = replace(config.model, source_length=_CAPTION_TOKENS * (config.retrieval.top_k + 1))
        return super().footprint(replace(config, model=model), data)._replace(exact=True)

    def ema_decay(self, train: TrainConfig) -> float:
        """Only on request: a retriever's run ends in its raw weights otherwise."""
        return 0.0 if train.ema_decay == TrainConfig().ema_decay else train.ema_decay

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Model:
        return cls(stored.config)

    @classmethod
    def check_use(cls, stored: StoredModel, config: Config) -> None:
        raise RadiError(
            f"{stored.name}: holds a retriever, which writes no text; use it as {cls.usage}"
        )
