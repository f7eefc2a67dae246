"""The `dpr` family: a dense retriever, fine-tuned as RACo does. Concepts ask; references answer."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from radi.config.schema import Config
from radi.config.training import TrainConfig
from radi.console import notice
from radi.data.records import Example, Output
from radi.errors import RadiError
from radi.models.base import Batch, Collator, Loss, Model
from radi.models.footprint import Footprint
from radi.models.generator import Generator
from radi.retrieval.dense.encoder import Encoder, Inputs
from radi.retrieval.dense.towers import PAIR_FILE, PAIR_VERSION, find_towers
from radi.retrieval.selection import concepts_of, query_of
from radi.runs.atomic import atomic_folder, write_json
from radi.runs.ranks import Ranks
from radi.store import StoredModel
from radi.tasks.base import Task, TrainingData
from radi.text.inflections import coverage
from radi.text.words import normalise

_COSINE_TEMPERATURE = 0.05
_HOLDOUT_HITS = 20
_CAPTION_TOKENS = 32
_SENTENCE_TRANSFORMERS_FILES = (
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "*_Pooling/config.json",
    "*_Dense/config.json",
)


def false_negatives(queries: Sequence[str], passages: Sequence[str]) -> Tensor:
    """(queries, passages), where passage i is query i's positive.

    Another positive of an equal query, or a repeat of one, is no negative.
    """
    sentences = [normalise(passage) for passage in passages]
    right = set(zip(queries, sentences, strict=False))
    return torch.tensor([[(q, s) in right for s in sentences] for q in queries]).fill_diagonal_(
        False
    )


def contrastive_loss(scores: Tensor, excused: Tensor) -> Tensor:
    """The mean of -log softmax(scores[i])[i], over the passages that are not `excused`."""
    return -scores.masked_fill(excused, -torch.inf).log_softmax(dim=1).diagonal().mean()


class _WholeBatch(Collator):
    """A rank encodes its share of the texts, and scores all queries against all passages."""

    def __init__(self, query: Inputs, passage: Inputs, ranks: Ranks) -> None:
        self._query, self._passage, self._rank, self._size = query, passage, ranks.rank, ranks.size

    def training_batches(
        self, examples: Sequence[Example], seed: int, parts: Sequence[slice]
    ) -> list[Batch]:
        queries = list(map(query_of, examples))
        passages = [example.references[0] for example in examples]
        passages += [negative.text for example in examples for negative in example.passages]
        batch = {"excused": false_negatives(queries, passages)}
        batch["query_ids"], batch["query_mask"] = self._share(self._query, queries)
        batch["passage_ids"], batch["passage_mask"] = self._share(self._passage, passages)
        return [batch]

    def _share(self, inputs: Inputs, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        start, end = (len(texts) * rank // self._size for rank in (self._rank, self._rank + 1))
        return inputs.padded(inputs.token_ids(texts[start:end]))


class DualEncoder(Model, Generator):
    """Where both towers are one model, they stay one: they share their weights.

    On the holdout, its output is the hit that it ranks first.
    """

    name, file_names, accumulates = "dpr", (), False
    selection = f"the encoder's first among {_HOLDOUT_HITS} hits"

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.towers = towers = find_towers(config.retrieval)
        self.tied = towers.passage.name == towers.query.name
        self.passage, self.query = towers.passage.load(), towers.query.load()
        if self.tied:
            self.query.network = self.passage.network
            self.query.projections = self.passage.projections
        for name, weight in self.named_parameters():
            weight.requires_grad_(".pooler." not in name)  # BERT's own pooler is never used.
        for part in self.modules():
            if isinstance(part, nn.Dropout):
                part.p = config.model.dropout
        usual = _COSINE_TEMPERATURE if self.passage.layout.normalise else 1.0
        self._temperature, self._ranks = config.retrieval.temperature or usual, Ranks()

    def forward(self, batch: Batch) -> Loss:
        queries = self._ranks.joined(self.query(batch["query_ids"], batch["query_mask"]).float())
        passages = self._ranks.joined(
            self.passage(batch["passage_ids"], batch["passage_mask"]).float()
        )
        with torch.autocast(queries.device.type, enabled=False):
            loss = contrastive_loss(queries @ passages.T / self._temperature, batch["excused"])
        # Each rank has the whole loss but only its own texts' gradient, and reports its share.
        return Loss(loss - loss.detach() * (1 - 1 / self._ranks.size), {})

    def generator(self, config: Config) -> Generator:
        return self

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        outputs = []
        for example in examples:
            texts = [passage.text for passage in example.passages] or [""]
            scores = self.passage.encode(texts) @ self.query.encode([query_of(example)])[0]
            outputs.append(Output(texts[scores.argmax()], len(example.passages)))
        return outputs

    @classmethod
    def check(cls, config: Config) -> list[str]:
        find_towers(config.retrieval)
        return super().check(config)

    @classmethod
    def training_data(cls, task: Task) -> TrainingData:
        return replace(task.training_data(), final_split=None, notes=[])

    @classmethod
    def with_passages(
        cls, task: Task, data: TrainingData
    ) -> tuple[Sequence[Example], list[Example]]:
        """A hit with all the concepts is no negative, just as DPR's hold no answer."""
        config = task.config
        search = task.search("train", data.train_sentences, data.blocked_references)
        found = search.attach(data.train, extra=config.train.extra_passages, training=True)
        train = [
            replace(
                e, passages=tuple(p for p in e.passages if coverage(concepts_of(e), p.text) < 1)
            )
            for e in found.examples
        ]
        extra = max(_HOLDOUT_HITS - config.retrieval.top_k, 0)
        return train, search.attach(data.holdout[: config.eval.limit], extra=extra).examples

    @classmethod
    def for_training(
        cls, config: Config, examples: Sequence[Example], resumed: StoredModel | None
    ) -> Model:
        torch.manual_seed(config.seed)
        return resumed.load("cpu", config) if resumed else cls(config)

    @classmethod
    def footprint(cls, config: Config, data: TrainingData) -> Footprint:
        """For negatives as long as a caption."""
        model = replace(config.model, source_length=_CAPTION_TOKENS * (config.retrieval.top_k + 1))
        return super().footprint(replace(config, model=model), data)._replace(exact=True)

    def training_collator(self, config: Config, examples: Sequence[Example]) -> Collator:
        return _WholeBatch(self.query.inputs, self.passage.inputs, self._ranks)

    def ema_decay(self, train: TrainConfig) -> float:
        """Only on request: a retriever's run ends in its raw weights otherwise."""
        return 0.0 if train.ema_decay == TrainConfig().ema_decay else train.ema_decay

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Model:
        return cls(stored.config)

    def read_weights(self, stored: StoredModel) -> dict[str, Tensor]:
        """Averages of shared weights are stored under the passage tower's names alone."""
        weights = stored.read_weights()
        own = {
            name.replace("passage.", "query.", 1): w
            for name, w in weights.items()
            if name.startswith("passage.")
        }
        return weights | own if self.tied else weights

    @classmethod
    def save(
        cls, stored: StoredModel, folder: Path, card: str | None = None, compact: bool = False
    ) -> None:
        """In the form that `retrieval.encoder` reads."""
        model: Any = stored.load()
        folders = {"passage": "passage", "query": "passage" if model.tied else "query"}
        sides = {
            side: {"folder": folders[side], "pooling": tower.pooling, "prefix": tower.prefix}
            for side, tower in model.towers._asdict().items()
        }
        with atomic_folder(folder) as partial:
            for side in set(folders.values()):
                _save_encoder(getattr(model, side), partial / side)
            write_json(partial / PAIR_FILE, {"version": PAIR_VERSION, **sides})
        setting = shlex.quote(f"retrieval.encoder={folder.parent}")
        notice(f"Give retrieval.kind=dpr {setting} to 'radi evaluate-retrieval' or 'radi train'.")

    @classmethod
    def check_use(cls, stored: StoredModel, config: Config) -> None:
        raise RadiError(
            f"{stored.name}: holds a retriever, which writes no text; "
            "use it as retrieval.encoder, with retrieval.kind=dpr"
        )


def _save_encoder(encoder: Encoder, folder: Path) -> None:
    encoder.network.save_pretrained(folder)
    encoder.tokenizer.save_pretrained(folder)
    source = encoder.layout.folder
    for file in (file for pattern in _SENTENCE_TRANSFORMERS_FILES for file in source.glob(pattern)):
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    for path, projection in zip(encoder.layout.projections, encoder.projections, strict=True):
        save_file(projection.state_dict(), folder / path.name / "model.safetensors")
