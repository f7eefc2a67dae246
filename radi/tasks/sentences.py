"""The task `sentences`: from concepts or a free text to a sentence, as in CommonGen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from radi.config.evaluation import E2E_PROTOCOL, PROTOCOLS
from radi.config.keys import absolute
from radi.config.schema import Config
from radi.console import notice
from radi.data.captions import caption_files, examples_from_captions
from radi.data.corpus import corpus_files
from radi.data.datasets import available_splits, columns_read, data_name, input_lines_per_example
from radi.data.records import Example, reference_count
from radi.data.splits import read_split
from radi.errors import RadiError
from radi.tasks.base import Task
from radi.tasks.training_data import TrainingData
from radi.text.copies import CopyFinder
from radi.text.words import written_as_a_sentence


class Sentences(Task):
    protocols = tuple(name for name in PROTOCOLS if name != E2E_PROTOCOL)

    def read(self, split: str) -> list[Example]:
        return read_split(self.config.data, split)

    def splits(self) -> list[str]:
        return available_splits(self.config.data.path)

    def data_name(self, examples: Sequence[Example]) -> str:
        return data_name(self.config.data.path, examples)

    def columns(self, split: str) -> dict[str, str]:
        return columns_read(self.config.data, split)

    def refuse_training_data(self, trained: Config) -> None:
        path = absolute(self.config.data.path)
        if path == trained.data.path and Path(path).is_file():
            raise RadiError(
                f"{path}: the model was trained on this file; "
                "give data.path=FILE_OR_FOLDER with other examples"
            )

    def check_default_data(self) -> None:
        if Path(self.config.data.path).is_file():
            raise RadiError(
                "an exported model's data.path names a folder or a hub data set, not a file"
            )

    def training_data(self) -> TrainingData:
        data = super().training_data()
        proper = self._proper_sentences(data.train)
        if not proper:
            raise RadiError(
                f"{self.config.data.path}: no target has a capital and a closing mark; "
                "set data.sentences_only=false"
            )
        lost = 1 - reference_count(proper) / reference_count(data.train)
        data.refuse_loss(
            self.config, "data.sentences_only", lost, "drops {} of the targets", "false"
        )
        return data

    def targets(self, data: TrainingData) -> list[Example]:
        targets = self._proper_sentences(data.train)
        kept, given = reference_count(targets), reference_count(data.train)
        if kept < given:
            notice(f"data.sentences_only keeps {kept:,} of the {given:,} references as targets.")
        return [*targets, *self._from_captions(data)]

    def submission(self, predictions: Sequence[str]) -> str | None:
        if self.config.eval.split != "test":
            return None
        counts = input_lines_per_example(self.config.data, "test")
        return "".join(
            f"{text}\n" * count for text, count in zip(predictions, counts, strict=False)
        )

    def _proper_sentences(self, examples: list[Example]) -> list[Example]:
        if not self.config.data.sentences_only:
            return examples
        kept = (
            replace(example, references=tuple(filter(written_as_a_sentence, example.references)))
            for example in examples
        )
        return [example for example in kept if example.references]

    def _from_captions(self, data: TrainingData) -> list[Example]:
        settings, retrieval = self.config.data, self.config.retrieval
        if not (settings.caption_examples and data.train[0].concepts):
            return []
        files = caption_files(corpus_files(retrieval.corpus), settings.caption_files)
        absent = [name for name in settings.caption_files if not caption_files(files, [name])]
        if absent:
            notice(f"No examples are made from {', '.join(absent)}: not in retrieval.corpus.")
        blocked = CopyFinder(data.blocked_references if retrieval.filter else [])
        return examples_from_captions(files, data.train, settings.caption_examples, blocked)
