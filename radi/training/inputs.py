"""What a run learns from: read, checked and fingerprinted before any long work."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from radi.config.schema import Config
from radi.data.corpus import corpus_files
from radi.data.datasets import data_name
from radi.data.questions import path_of
from radi.data.records import Example
from radi.data.splits import divide, read_split, sentences_of
from radi.errors import RadiError
from radi.retrieval.corpora import remembered_fingerprint
from radi.retrieval.search import check_retrieval, corpus_fingerprint
from radi.runs.fingerprint import fingerprint
from radi.text.words import written_as_a_sentence
from radi.training.masked import questions


@dataclass
class Inputs:
    name: str
    fingerprints: dict[str, str]
    train: list[Example] = field(default_factory=list)
    holdout: list[Example] = field(default_factory=list)
    blocked_references: list[str] = field(default_factory=list)
    """The references of the holdout and of dev."""
    final_split: str | None = None

    def describe(self) -> str:
        counts = f", {len(self.train):,} training and {len(self.holdout):,} holdout examples"
        return self.name + (counts if self.train else "")

    def targets(self, sentences_only: bool) -> list[Example]:
        """The examples to learn from."""
        if not sentences_only:
            return self.train
        kept = [
            replace(example, references=tuple(filter(written_as_a_sentence, example.references)))
            for example in self.train
        ]
        return [example for example in kept if example.references]

    def train_sentences(self) -> list[str]:
        return sentences_of(self.train)


def pretrains(config: Config) -> bool:
    return config.model.family == "genie" and config.model.genie.objective == "paragraph-denoise"


def read_inputs(config: Config) -> Inputs:
    data = config.data
    if pretrains(config):
        if config.retrieval.kind != "none":
            raise RadiError("pre-training does not retrieve; set retrieval.kind=none")
        files = [remembered_fingerprint(file) for file in corpus_files([data.path])]
        return Inputs(data.path, {"data": fingerprint(files), "corpus": ""})

    check_retrieval(config.retrieval)
    if config.model.family == "masked":
        return _question_inputs(config)
    examples = read_split(data, "train")
    if not examples[0].references:
        raise RadiError(f"{data.path}: the training split has no targets; add them")
    splits = divide(data, examples)
    train, holdout, others = splits
    final_split = config.eval.split if others else None
    if final_split and final_split not in others:
        raise RadiError(
            f"{data.path}: has no {final_split} split; add one, or set eval.split={[*others][-1]}"
        )
    contents = [(example.query, example.references) for example in (*examples, *splits.unseen)]
    inputs = Inputs(
        name=data_name(data.path, examples),
        fingerprints={
            "data": fingerprint(contents),
            "corpus": corpus_fingerprint(config.retrieval),
        },
        train=train,
        holdout=holdout,
        blocked_references=splits.blocked_references,
        final_split=final_split,
    )
    if not inputs.targets(data.sentences_only):
        raise RadiError(
            f"{data.path}: no target has a capital and a closing mark; "
            "set data.sentences_only=false"
        )
    return inputs


def _question_inputs(config: Config) -> Inputs:
    asked = questions.training_questions(config)
    train, holdout = questions.split_questions(asked, config.data.holdout)
    contents = [(q.text, q.references, [p.text for p in q.passages]) for q in asked]
    return Inputs(
        name=path_of(config.data, "train"),
        fingerprints={
            "data": fingerprint(contents),
            "corpus": corpus_fingerprint(config.retrieval),
        },
        train=train,
        holdout=holdout,
        final_split=questions.final_split(config),
    )
