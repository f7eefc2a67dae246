"""What training and evaluation know about a task."""

from __future__ import annotations

import random
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from radi.config.evaluation import PROTOCOLS
from radi.config.keys import value_of
from radi.config.retrieval import FILE
from radi.config.schema import Config
from radi.console import notice, warn
from radi.data.cells import column_key, given_concepts
from radi.data.datasets import KNOWN_DATA
from radi.data.layouts import SPLITS
from radi.data.pairs import SOURCE_COLUMNS
from radi.data.predictions import Predictions, read_predictions
from radi.data.records import MOST_LOST, Example, Output
from radi.data.splits import Splits, sentences_of, split_holdout, without_pairs
from radi.errors import RadiError
from radi.metrics.base import Scoring
from radi.metrics.outputs import copy_baseline, output_sections
from radi.metrics.scores import Measured, check_names
from radi.registry import TASKS, Component
from radi.retrieval.base import Query
from radi.retrieval.dense.towers import LazyEncoder
from radi.retrieval.search import (
    PassageSearch,
    check_retrieval,
    corpus_fingerprint,
    digest_id,
    retrieves,
    texts_fingerprint,
)
from radi.retrieval.selection import query_of
from radi.retrieval.trec import token
from radi.runs.fingerprint import derive_seed, fingerprint
from radi.runs.folder import run_folder
from radi.tasks.prompts import Prompt, few_shot_prompt, without_thinking
from radi.text.copies import CopyFinder
from radi.text.words import source_key, written_as_a_sentence

_NO_FINAL_EVALUATION = "data.path has no dev split, so the run ends without a final evaluation."


@dataclass
class TrainingData:
    """What a run learns from: read, checked and fingerprinted before any long work."""

    name: str
    fingerprints: dict[str, str]
    train: list[Example] = field(default_factory=list)
    holdout: list[Example] = field(default_factory=list)
    train_sentences: list[str] = field(default_factory=list)
    """Those that are part of the corpus."""
    blocked_references: list[str] = field(default_factory=list)
    """The references of the holdout and of dev."""
    final_split: str | None = None
    notes: list[str] = field(default_factory=list)
    is_users_own: bool = True
    """Unlike CommonGen and the sample, for which the recipes' limits were chosen."""
    columns: dict[str, str] = field(default_factory=dict)
    limit: int | None = None
    final: list[Example] = field(default_factory=list)
    """The examples of `final_split`."""

    def describe(self) -> str:
        counts = f", {len(self.train):,} training and {len(self.holdout):,} holdout examples"
        limited = f", of which data.limit keeps at most {self.limit or 0:,} to learn from"
        columns = ", ".join(
            f"{r} from {name}" for r, name in self.columns.items() if r != "passages"
        )
        described = f"{self.name} ({columns})" if columns else self.name
        if self.train:
            described += counts
        if self.limit:
            described += limited
        return described

    def refuse_loss(self, config: Config, key: str, share: float, loss: str, whole: object) -> None:
        """Only a user's own choice may cost much of their data. At `whole`, `key` costs none."""
        inherited = key not in config.chosen and not run_folder(config).saved_steps()
        if share > MOST_LOST and self.is_users_own and inherited:
            setting = f"{key}={str(value_of(config, key)).lower()}"
            raise RadiError(
                f"{self.name}: the recipe's {setting} {loss.format(f'{share:.0%}')}; "
                f"set {key}={whole} to keep them whole, or give {setting} yourself"
            )


class Task(Component):
    """From a source to a text, with references that retrieval must not return. Override `read`."""

    protocols: tuple[str, ...] = PROTOCOLS
    unit = "example"
    scores_each_example = False
    """Whether predictions.jsonl holds each example's references and scores."""
    aligns_by_source = False
    """Whether each source is one example, so that predictions may come in any order."""
    scoring_keys: tuple[str, ...] = (
        "data.source_column",
        "data.target_column",
        "eval.prediction_column",
    )
    recipe: Path | None = None
    """The defaults of a model without settings of its own."""
    inputs = 'inputs, such as [["dog", "frisbee"]]'
    usage = 'generate THIS_FOLDER "{}"'
    pipeline_tag = "text-generation"

    def __init__(self, config: Config) -> None:
        self.config, self.settings = config, self.settings_from(config.data)

    def read(self, split: str) -> list[Example]:
        raise NotImplementedError

    def splits(self) -> list[str]:
        return ["train", "dev"]

    def data_name(self, examples: Sequence[Example]) -> str:
        """What to call the data beside a score."""
        return self.name

    def columns(self, split: str) -> dict[str, str]:
        """Where the source, the target and any passages of its own stand in a table."""
        return {}

    def refuse_training_data(self, trained: Config) -> None:
        """Raise if `eval.split` is what a model with these settings has learned from."""

    def refuse_learned(self, examples: Sequence[Example], train_sentences: Sequence[str]) -> None:
        """The same, whatever the file is called. A short target, such as a label, may recur."""
        scored = [example for example in examples if example.references]
        own = {text for text in self.train_corpus(Splits(scored, [], {})) if text.count(" ") > 2}
        if len(own.intersection(train_sentences)) > max(len(own), len(scored)) / 2:
            raise RadiError(
                f"{self.config.data.path}: the model was trained on most of these examples; "
                "give data.path=FILE_OR_FOLDER with others"
            )

    def check_default_data(self) -> None:
        """Raise if `data.path` cannot be the default of an exported model."""

    def divide(self, training: list[Example]) -> Splits:
        """`training` less its holdout, and the other splits. A single file has no others."""
        others = {split: self.read(split) for split in self.splits()[1:] if split != "train"}
        training = self.without_pairs_of(others, training)
        return Splits(*split_holdout(training, self.config.data.holdout), others)

    def without_pairs_of(
        self, others: Mapping[str, Sequence[Example]], training: list[Example]
    ) -> list[Example]:
        """`training` less the pairs of a source and a target that the other splits have too."""
        for split, examples in others.items():
            training, count = without_pairs(training, examples)
            if not training:
                raise RadiError(
                    f"{self.config.data.path}: every training pair is also in {split}; "
                    f"give {split} other examples"
                )
            if count:
                notice(f"{count:,} training pair(s) are also in {split}, and are left out.")
        return training

    @cached_property
    def baseline_splits(self) -> Splits:
        """What gives a baseline the hits and the leak filter that a trained model would have."""
        one_file = Path(self.config.data.path).expanduser().is_file()
        if one_file or "train" not in self.splits():
            return Splits([], [], {})
        return self.divide(self.read("train"))

    def training_data(self) -> TrainingData:
        config, path, examples = self.config, self.config.data.path, self.read("train")
        if not (examples and examples[0].references):
            raise RadiError(f"{path}: the training split has no targets; add them")
        splits = self.divide(examples)
        final = config.eval.split if splits.others else None
        if final and final not in splits.others:
            raise RadiError(
                f"{path}: has no {final} split; add one, or set eval.split={[*splits.others][-1]}"
            )
        contents = [
            (example.query, example.references, *example.constraints.given().items())
            for example in (*examples, *splits.unseen)
        ]
        return TrainingData(
            self.data_name(examples),
            {"data": fingerprint(contents), "corpus": corpus_fingerprint(config.retrieval)},
            splits.train,
            splits.holdout,
            self.train_corpus(splits),
            splits.blocked_references,
            final,
            [] if final else [_NO_FINAL_EVALUATION],
            self.data_name(splits.others.get("dev", examples)) not in KNOWN_DATA,
            self.columns("train"),
            config.data.limit,
            splits.others.get(final or "", []),
        )

    def train_corpus(self, splits: Splits) -> list[str]:
        """What a model stores of its training data, for `search`."""
        return sentences_of(splits.train)

    def targets(self, data: TrainingData) -> list[Example]:
        """The examples to learn from."""
        return data.train

    def limited(self, examples: list[Example]) -> list[Example]:
        """`data.limit` of them. A smaller limit gives a part of what a larger one does."""
        if (limit := self.config.data.limit) is None:
            return examples
        return sorted(examples, key=lambda example: fingerprint(example.query))[:limit]

    def check_retrieval(self) -> None:
        check_retrieval(self.config.retrieval)

    def corpus_fingerprint(self, split: str) -> str:
        """Of what is searched for a split, beside its own examples."""
        return texts_fingerprint(self.config.retrieval)

    def search(
        self, split: str | None, train: Sequence[str], blocked: Sequence[str]
    ) -> PassageSearch:
        """The search for a split's examples, or without one for a user's own inputs."""
        return PassageSearch(self.config.retrieval, train, blocked, query_id=self.query_id)

    def query_id(self, example: Example) -> str:
        """Its own id, unless the data gives one id to two queries, as numbered splits do."""
        return token(example.id) if example.id and self._ids_differ else digest_id(example)

    def note_own_passages(self, split: str) -> None:
        """Say which setting uses the passages that a split's rows have."""
        column = self.columns(split).get("passages")
        if column and retrieves(self.config.retrieval) and self.config.retrieval.kind != FILE:
            notice(
                f"The hits of {self.config.retrieval.kind} replace the `{column}` of the {split} "
                "rows; to read those, give retrieval.kind=file retrieval.hits=FILE_OF_THE_ROWS."
            )

    def with_passages(self, data: TrainingData) -> tuple[Sequence[Example], list[Example]]:
        """The examples to learn from, and the holdout."""
        self.note_own_passages("train")
        search = self.search("train", data.train_sentences, data.blocked_references)
        extra, holdout = self.config.train.extra_passages, data.holdout[: self.config.eval.limit]
        train = search.attach(self.limited(self.targets(data)), extra=extra, training=True)
        return train.examples, search.attach(holdout).examples

    def queries(self, split: str) -> list[Query]:
        """All that a run or an evaluation searches for in a split, each once."""
        examples = self.read(split)
        if split == "train" and self.config.data.caption_examples:
            examples = [*examples, *self.targets(self.training_data())]
        return [*dict.fromkeys(Query(self.query_id(e), source_key(query_of(e))) for e in examples)]

    def unfiltered(self, origin: Mapping[str, Any]) -> bool:
        """Whether references may have reached a model, in its training or now."""
        return bool(origin.get("unfiltered")) or not self.config.retrieval.filter

    def example(self, given: Sequence[str] | str, origin: Mapping[str, Any]) -> Example:
        """A user's input, in the form that the model was trained on."""
        if origin.get("source") == "concepts":
            return Example(concepts=given_concepts(given))
        return Example(text=(given if isinstance(given, str) else " ".join(given)).strip())

    def prompt(self, example: Example) -> Prompt:
        """For a language model."""
        return few_shot_prompt(example, self._shots, self.config.llm.instruction)

    def prompt_layout(self) -> str:
        return self.prompt(Example(concepts=("...",))).plain()

    def read_reply(self, reply: str, chat: bool) -> str:
        """The first line, as language models run on."""
        reply = re.sub(r"^\s*\**(Sentence|Answer):\**", "", reply).strip()
        return re.sub(r'^"([^"]*)"$', r"\1", reply.partition("\n")[0].strip())

    def would_go_on(self, reply: str, chat: bool) -> bool:
        """Whether a longer reply would have given another output."""
        short, long = (self.read_reply(without_thinking(t), chat) for t in (reply, reply + "x"))
        return short != long or not short

    def record(self, example: Example, output: Output) -> dict[str, Any]:
        """A line of predictions.jsonl."""
        asked = example.constraints
        return {
            "concepts": list(example.concepts),
            **({} if example.concepts else {"source": example.text}),
            **asked.given(),
            "prediction": output.prediction,
            **({"constraints_met": asked.met_by(output.prediction)} if asked.checkable else {}),
            **({"truncated": True} if output.at_limit else {}),
            **({"refused": True} if output.refused else {}),
            "passages": [passage.text for passage in example.passages],
            "passage_ids": [passage.id for passage in example.passages],
            "passage_scores": [passage.score for passage in example.passages],
        }

    def reply(self, example: Example, output: Output, system: dict[str, Any]) -> dict[str, Any]:
        """The record of a user's own input."""
        if output.truncated and not (output.passages_read or example.concepts):
            raise RadiError(
                f"'{example.query[:60]}' is longer than the model.source_length that the model "
                "was trained with; shorten it"
            )
        if output.truncated:
            warn(
                f"'{example.query[:60]}' with its {len(example.passages)} passage(s) is cut to the "
                "model.source_length that the model was trained with"
            )
        return self.record(example, output)

    def submission(self, predictions: Sequence[str]) -> str | None:
        """The text of predictions.txt, for a split that others score."""
        return None

    def read_predictions(self, path: Path, examples: Sequence[Example]) -> Predictions:
        own = [column_key(name) for name in [self.config.data.source_column] if name]
        sources = [*own, *SOURCE_COLUMNS]
        return read_predictions(
            path,
            examples,
            sources=sources,
            by_source=self.aligns_by_source,
            column=self.config.eval.prediction_column,
        )

    def references(self, split: str) -> list[Example]:
        """The examples that a file of predictions is scored against."""
        examples = self.read(split)
        if not all(example.references for example in examples):
            raise RadiError(
                f"{self.config.data.path} has no references; set data.target_column to their "
                "column, or name a file or split that has them (predictions come first, and "
                "CommonGen withholds the references of test)"
            )
        return examples

    @property
    def protocol(self) -> str:
        return self.config.eval.protocol

    @property
    def metrics(self) -> list[str]:
        return self.config.eval.metrics

    @property
    def holdout_metrics(self) -> list[str]:
        return self.metrics

    def check_metrics(self, stored: bool) -> None:
        """`stored` says that the keys come from an earlier run."""
        self._check_names(self.config.eval.metrics)

    def _check_names(self, metrics: Sequence[str]) -> None:
        try:
            check_names([*metrics, *filter(None, [self.config.eval.best_by])], self.protocol)
        except RadiError as error:
            raise RadiError(f"eval.metrics and eval.best_by: {error}") from None

    def scoring(
        self,
        predictions: Sequence[str],
        examples: Sequence[Example],
        outputs: Sequence[Output] = (),
    ) -> Scoring:
        encoder = LazyEncoder(self.config.qa.drift_encoder)
        return Scoring(
            predictions, examples, self.protocol, encoder, outputs, self.config.eval
        ).composed()

    def sections(
        self, report: dict[str, Any], scoring: Scoring, measured: Measured, removed_hits: int
    ) -> dict[str, Any]:
        """What stands beside the scores. Predictions from a file have no `scoring.outputs`."""
        if not scoring.outputs:
            return copy_baseline(report, scoring)
        return output_sections(report, scoring, not report.get("unfiltered"), removed_hits)

    def recorded_settings(self) -> dict[str, Any]:
        """Its part of the `settings` in metrics.json."""
        data = self.config.data
        columns = {"source_column": data.source_column, "target_column": data.target_column}
        return {name: value for name, value in (columns | data.options).items() if value}

    @cached_property
    def _ids_differ(self) -> bool:
        queries: dict[str, set[str]] = {}
        for split in SPLITS:
            with suppress(RadiError):  # A model's data may be elsewhere, or lack a split.
                for example in self.read(split):
                    queries.setdefault(example.id, set()).add(query_of(example))
        return all(len(own) == 1 for name, own in queries.items() if name)

    @cached_property
    def _shots(self) -> list[Example]:
        """The same training examples for every prompt. None is like an unseen reference."""
        config, train = self.config, self.baseline_splits.train
        unseen = CopyFinder(self.baseline_splits.blocked_references)
        drawn = random.Random(derive_seed(config.seed, "shots")).sample(train, len(train))
        drawn.sort(key=lambda one: not written_as_a_sentence(one.references[0]))
        shots = [
            *islice((one for one in drawn if not unseen.find(one.references[0])), config.llm.shots)
        ]
        if len(shots) < config.llm.shots:
            raise RadiError(
                f"{config.data.path}: has {len(shots)} training example(s) for llm.shots="
                f"{config.llm.shots}; name a folder with a train split, or lower llm.shots"
            )
        return shots


def task_of(config: Config) -> Task:
    return TASKS[config.data.task](config)


def task_for_scoring(config: Config, protocol: str) -> Task:
    """The task that `protocol` belongs to, unless `data.task` names one that has it."""
    check_names([], protocol)
    names = (config.data.task, *TASKS.built_in)
    name = next(name for name in names if protocol in TASKS[name].protocols)
    data = replace(config.data, task=name)
    return task_of(replace(config, data=data, eval=replace(config.eval, protocol=protocol)))
