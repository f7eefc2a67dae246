"""What training and evaluation know about a task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from radi.config.evaluation import PROTOCOLS
from radi.config.retrieval import FILE
from radi.config.schema import Config
from radi.console import notice, warn
from radi.data.cells import column_key, given_concepts
from radi.data.datasets import KNOWN_DATA
from radi.data.layouts import SPLITS
from radi.data.pairs import SOURCE_COLUMNS
from radi.data.predictions import Predictions, read_predictions
from radi.data.records import Example, Output
from radi.data.splits import Splits, sentences_of, split_holdout, without_pairs_of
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
    texts_fingerprint,
)
from radi.retrieval.selection import query_of
from radi.retrieval.trec import token
from radi.runs.fingerprint import fingerprint
from radi.tasks.prompts import Prompt, draw_shots, few_shot_prompt, first_line_of, without_thinking
from radi.tasks.training_data import TrainingData
from radi.text.words import source_key

_NO_FINAL_EVALUATION = "data.path has no dev split, so the run ends without a final evaluation."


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

    # Reading and dividing the data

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
        training = without_pairs_of(others, training, self.config.data.path)
        return Splits(*split_holdout(training, self.config.data.holdout), others)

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
            name=self.data_name(examples),
            fingerprints=self._fingerprints(contents),
            train=splits.train,
            holdout=splits.holdout,
            train_sentences=self.train_corpus(splits),
            blocked_references=splits.blocked_references,
            final_split=final,
            final=splits.others[final] if final else [],
            notes=[] if final else [_NO_FINAL_EVALUATION],
            is_users_own=self.data_name(splits.others.get("dev", examples)) not in KNOWN_DATA,
            columns=self.columns("train"),
            limit=config.data.limit,
        )

    def _fingerprints(self, contents: Sequence[object]) -> dict[str, str]:
        return {"data": fingerprint(contents), "corpus": corpus_fingerprint(self.config.retrieval)}

    def train_corpus(self, splits: Splits) -> list[str]:
        """What a model stores of its training data, for `search`."""
        return sentences_of(splits.train)

    def targets(self, data: TrainingData) -> list[Example]:
        """The examples to learn from."""
        return data.train

    def limited(self, examples: list[Example]) -> list[Example]:
        """`data.limit` of them. A smaller limit gives a part of what a larger one does."""
        limit = self.config.data.limit
        if limit is None:
            return examples
        return sorted(examples, key=lambda example: fingerprint(example.query))[:limit]

    # Retrieval

    def check_retrieval(self) -> None:
        check_retrieval(self.config.retrieval)

    def texts_fingerprint(self, split: str) -> str:
        """Of the texts that are searched for a split, less its own examples and files of hits."""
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
        if column and self.config.retrieval.enabled and self.config.retrieval.kind != FILE:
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
        queries = (Query(self.query_id(one), source_key(query_of(one))) for one in examples)
        return list(dict.fromkeys(queries))

    def unfiltered(self, origin: Mapping[str, Any]) -> bool:
        """Whether references may have reached a model, in its training or now."""
        return bool(origin.get("unfiltered")) or not self.config.retrieval.filter

    # Inputs, prompts and outputs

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
        return first_line_of(reply)

    def would_go_on(self, reply: str, chat: bool) -> bool:
        """Whether a longer reply would have given another output."""
        short, long = (self.read_reply(without_thinking(t), chat) for t in (reply, reply + "x"))
        return short != long or not short

    def record(self, example: Example, output: Output) -> dict[str, Any]:
        """A line of predictions.jsonl."""
        constraints = example.constraints
        record: dict[str, Any] = {"concepts": list(example.concepts)}
        if not example.concepts:
            record["source"] = example.text
        record |= constraints.given()
        record["prediction"] = output.prediction
        if constraints.checkable:
            record["constraints_met"] = constraints.met_by(output.prediction)
        if output.at_limit:
            record["truncated"] = True
        if output.refused:
            record["refused"] = True
        return record | {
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

    # Scoring

    def read_predictions(self, path: Path, examples: Sequence[Example]) -> Predictions:
        own = self.config.data.source_column
        sources = (column_key(own), *SOURCE_COLUMNS) if own else SOURCE_COLUMNS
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
        return draw_shots(self.baseline_splits, self.config)


def task_of(config: Config) -> Task:
    return TASKS[config.data.task](config)


def task_for_scoring(config: Config, protocol: str) -> Task:
    """The task that `protocol` belongs to, unless `data.task` names one that has it."""
    check_names([], protocol)
    names = (config.data.task, *TASKS.built_in)
    name = next(name for name in names if protocol in TASKS[name].protocols)
    data = replace(config.data, task=name)
    return task_of(replace(config, data=data, eval=replace(config.eval, protocol=protocol)))
