"""The family's entry: which network a `genie` gets, and what data it is trained on."""

from __future__ import annotations

from collections.abc import Sequence

from radi.config.model import ModelConfig
from radi.config.schema import Config
from radi.data.corpus import corpus_files
from radi.data.hub import model_type
from radi.data.paragraphs import Paragraphs
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.base import Model
from radi.models.continuous.model import DiffusionModel
from radi.models.footprint import Footprint
from radi.models.genie.family import Genie
from radi.models.genie.masked_lm.model import MaskedLmGenie
from radi.models.genie.original.model import OriginalGenie
from radi.models.genie.pretrained.model import PretrainedGenie
from radi.models.training_setup import TrainAndHoldout, TrainingSetup
from radi.runs.checksums import remembered_fingerprint
from radi.runs.fingerprint import fingerprint
from radi.store import StoredModel
from radi.tasks.base import Task
from radi.tasks.training_data import TrainingData

_PARAGRAPHS_FOR_A_VOCABULARY = 20_000


class _Setup(TrainingSetup):
    def check(self, config: Config) -> list[str]:
        notes = super().check(config)
        if _pretrains(config) and config.retrieval.kind != "none":
            raise RadiError("pre-training does not retrieve; set retrieval.kind=none")
        has_a_start = config.model.genie.pretrained or config.train.init
        if config.model.pretrained and not has_a_start and not _pretrains(config):
            notes.append("train.init is unset, so GENIE's pre-trained weights are not used.")
        return notes

    def training_data(self, task: Task) -> TrainingData:
        if not _pretrains(task.config):
            return task.training_data()
        path = task.config.data.path
        files = [remembered_fingerprint(file) for file in corpus_files([path])]
        return TrainingData(path, {"data": fingerprint(files), "corpus": ""})

    def with_passages(self, task: Task, data: TrainingData) -> TrainAndHoldout:
        if _pretrains(task.config):
            return Paragraphs(corpus_files([task.config.data.path])), []
        return task.with_passages(data)

    def initial_model(self, config: Config, examples: Sequence[Example]) -> Model:
        if _pretrains(config):
            examples = examples[:: max(len(examples) // _PARAGRAPHS_FOR_A_VOCABULARY, 1)]
        return super().initial_model(config, examples)

    def footprint(self, config: Config, data: TrainingData) -> Footprint:
        starts = (config.model.pretrained, config.model.genie.pretrained, config.train.init)
        return super().footprint(config, data)._replace(exact=any(starts))


class GenieModel(Genie):
    """It has no instances: `create` and `from_stored` return one of the three networks."""

    training_setup = _Setup()

    @classmethod
    def create(cls, config: ModelConfig, examples: Sequence[Example]) -> Genie:
        name = config.genie.pretrained
        if not name:
            return OriginalGenie.create(config, examples)
        kind = model_type(name)
        if kind in ("t5", "bart"):
            return PretrainedGenie.create(config, examples)
        if kind in ("bert", "roberta", "modernbert"):
            return MaskedLmGenie.create(config, examples)
        raise RadiError(
            f"model.genie.pretrained={name} is a {kind}; name a "
            "BERT, RoBERTa or ModernBERT, or a T5, Flan-T5 or BART"
        )

    @classmethod
    def from_stored(cls, stored: StoredModel) -> DiffusionModel:
        if "network" in stored.description:
            return MaskedLmGenie.from_stored(stored)
        if "pretrained" in stored.description:
            return PretrainedGenie.from_stored(stored)
        return OriginalGenie.from_stored(stored)


def _pretrains(config: Config) -> bool:
    return config.model.genie.objective == "paragraph-denoise"
