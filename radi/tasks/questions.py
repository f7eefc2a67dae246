"""The task `qa`: answering questions from documents.

No answer is a passage, and no passage is filtered: evidence is meant to hold the answer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from radi.config.bundled import RECIPES, SAMPLE_NAME
from radi.config.evaluation import QA_METRICS, QA_PROTOCOL, EvalConfig
from radi.config.retrieval import RetrievalConfig
from radi.config.schema import Config
from radi.console import notice, warn
from radi.data.predictions import Predictions, read_predictions
from radi.data.questions import (
    corpus_beside,
    load_questions,
    own_documents,
    path_of,
    question_files,
    questions_name,
)
from radi.data.records import Example, Output, Passage
from radi.data.splits import Splits, split_questions, without_pairs_of
from radi.errors import RadiError
from radi.metrics import bootstrap
from radi.metrics.answers import holds_answer
from radi.metrics.base import Scoring
from radi.metrics.scores import Measured
from radi.registry import METRICS, RETRIEVERS
from radi.retrieval.corpora import Corpus, document_corpus, own_corpus
from radi.retrieval.search import PassageSearch, check_retrieval
from radi.runs.checksums import remembered_fingerprint
from radi.tasks.base import Task
from radi.tasks.long_answers import derive_split, most_words
from radi.tasks.prompts import Prompt, question_prompt
from radi.tasks.training_data import TrainingData

_GOLD_ONLY = (
    "The corpus is nothing but the questions' own evidence, which makes retrieval too easy; "
    "put the data set's corpus.json beside them, or set retrieval.corpus."
)
_NO_FINAL_EVALUATION = "Nothing is evaluated, as data.path has only the training questions."
_HOLDOUT_METRICS = ("f1", "exact_match", "precision", "recall")
_HIT_FIELDS = ("id", "text", "score", "source")


class Questions(Task):
    protocols = (QA_PROTOCOL,)
    unit = "question"
    scores_each_example = True
    scoring_keys = (*Task.scoring_keys, "eval.limit", "qa.long_answer_words")
    recipe = RECIPES / "spread.yaml"
    inputs = 'questions, such as ["Who built the mill?"]'
    usage = 'answer THIS_FOLDER "YOUR QUESTION" retrieval.corpus=YOUR_DOCUMENTS'
    pipeline_tag = "question-answering"
    baseline_splits = Splits([], [], {})

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        source, target = config.data.source_column, config.data.target_column
        self._questions = cache(partial(load_questions, source_column=source, target_column=target))
        self._long_answers: dict[str, list[Example]] = {}

    def read(self, split: str) -> list[Example]:
        questions = self._questions(path_of(self.config.data, split), split)
        if not self.config.qa.long_answer_words:
            return list(questions)
        if split not in self._long_answers:
            self._long_answers[split] = derive_split(questions, split, self.config)
        return list(self._long_answers[split])

    def columns(self, split: str) -> dict[str, str]:
        return dict(self._questions(path_of(self.config.data, split), split)[0].columns)

    def references(self, split: str) -> list[Example]:
        return self.read(split)[: self.config.eval.limit]

    def data_name(self, examples: Sequence[Example]) -> str:
        name, least = questions_name(self.config.data.path), self.config.qa.long_answer_words
        if least:
            return f"{name}, with derived answers of {least} to {most_words(least)} words"
        return name

    def refuse_training_data(self, trained: Config) -> None:
        source = path_of(trained.data, "train")
        learned = self._learned_files(source) if Path(source).exists() else []
        if learned:
            raise RadiError(
                f"{learned[0]}: the model was trained on this file; "
                "give data.path=FILE_OR_FOLDER with other questions"
            )

    def training_data(self) -> TrainingData:
        data, questions = self.config.data, self.read("train")
        source, final = path_of(data, "train"), self._final_split()
        train = without_pairs_of({final: self.read(final)} if final else {}, questions, data.path)
        train, holdout = split_questions([one.composed() for one in train], data.holdout)
        contents = [(q.text, q.references, [p.text for p in q.passages]) for q in questions]
        return TrainingData(
            name=source,
            fingerprints=self._fingerprints(contents),
            train=train,
            holdout=holdout,
            final_split=final,
            notes=[] if final else [_NO_FINAL_EVALUATION],
            is_users_own=questions_name(source) == source,
            columns=self.columns("train"),
        )

    def check_retrieval(self) -> None:
        check_retrieval(replace(self.config.retrieval, include_train=True))

    def texts_fingerprint(self, split: str) -> str:
        if not self._searches_own(self.config.retrieval):
            return super().texts_fingerprint(split)
        files = corpus_beside(path_of(self.config.data, split), split)
        return "".join(map(remembered_fingerprint, files))

    def search(
        self, split: str | None, train: Sequence[str], blocked: Sequence[str]
    ) -> PassageSearch:
        """Of `retrieval.corpus` or `retrieval.index`, else of the split's own documents."""
        retrieval = self.config.retrieval
        is_sample = retrieval.corpus == [SAMPLE_NAME]
        if is_sample:
            retrieval = replace(retrieval, corpus=[])
        if not self._searches_own(retrieval):
            documents = None
        elif is_sample:
            documents = self._documents(SAMPLE_NAME, split or self.config.eval.split)
        elif split:
            documents = self._documents(path_of(self.config.data, split), split)
        else:
            documents = self._documents_for_own_inputs()
        return PassageSearch(retrieval, (), (), documents, query_id=self.query_id)

    def with_passages(self, data: TrainingData) -> tuple[Sequence[Example], list[Example]]:
        self.note_own_passages("train")
        search, holdout = self.search("train", (), ()), data.holdout[: self.config.eval.limit]
        return search.attach(data.train).examples, search.attach(holdout).examples

    def unfiltered(self, origin: Mapping[str, Any]) -> bool:
        return False

    def example(self, given: Sequence[str] | str, origin: Mapping[str, Any]) -> Example:
        if not isinstance(given, str):
            raise RadiError(f"this model takes a list of {self.inputs}")
        return Example(text=given.strip())

    def prompt(self, example: Example) -> Prompt:
        instruction = self.config.llm.instruction or self.config.qa.instruction
        return Prompt("", question_prompt(example, instruction), "Answer:")

    def read_reply(self, reply: str, chat: bool) -> str:
        return " ".join(reply.split()) if chat else super().read_reply(reply, chat)

    def record(self, example: Example, output: Output) -> dict[str, Any]:
        record = super().record(example, output)
        return {"id": example.id, **record, "references": list(example.references)}

    def reply(self, example: Example, output: Output, system: dict[str, Any]) -> dict[str, Any]:
        if output.truncated:
            found = len(example.passages)
            warn(f"the prompt had room for {output.passages_read} of {found} passages")
        return {
            "question": example.text,
            "prediction": output.prediction,
            "passages": [passage.text for passage in example.passages],
            "hits": [{name: getattr(p, name) for name in _HIT_FIELDS} for p in example.passages],
            "passages_read": output.passages_read,
            "truncated": output.truncated or output.at_limit,
            **({"refused": True} if output.refused else {}),
            "system": system,
            "seconds": output.seconds,
            "model_calls": output.model_calls,
        }

    def read_predictions(self, path: Path, examples: Sequence[Example]) -> Predictions:
        """A line for each question, however many answers it has."""
        single = [replace(example, references=example.references[:1]) for example in examples]
        return read_predictions(
            path, single, questions=True, column=self.config.eval.prediction_column
        )

    @property
    def protocol(self) -> str:
        return QA_PROTOCOL

    @property
    def metrics(self) -> list[str]:
        return self._chosen_metrics or list(QA_METRICS)

    @property
    def holdout_metrics(self) -> list[str]:
        best_by = [name for name in QA_METRICS if name == self.config.eval.best_by]
        return self._chosen_metrics or list(dict.fromkeys([*_HOLDOUT_METRICS, *best_by]))

    def check_metrics(self, stored: bool) -> None:
        """A stored run may name the metrics of sentences, for which the defaults then stand."""
        if not stored:
            chosen = self.config.eval.metrics
            self._check_names([] if chosen == EvalConfig().metrics else chosen)

    def sections(
        self, report: dict[str, Any], scoring: Scoring, measured: Measured, removed_hits: int
    ) -> dict[str, Any]:
        columns = {name: one.by_example() for name, one in measured.measurements.items()}
        drift = columns.pop("drift", ())
        correlations = {name: bootstrap.pearson(drift, column) for name, column in columns.items()}
        if not scoring.outputs:
            return {"correlations": correlations}
        source, cost, notes = dict(report["source"]), dict(report["cost"]), list(report["notes"])
        held = [holds_answer(e.passages, e.references) for e in scoring.examples if e.references]
        if held:
            source["answer_retrieved_share"] = fmean(held)
        for name in ("generated_tokens", "model_calls"):
            counts = [getattr(output, name) for output in scoring.outputs]
            if None not in counts:
                cost[name] = round(sum(counts))
        if self._searches_gold_only():
            notes.append(_GOLD_ONLY)
        return {"correlations": correlations, "source": source, "cost": cost, "notes": notes}

    def recorded_settings(self) -> dict[str, Any]:
        layout = Example(text="QUESTION", passages=(Passage("", "PASSAGE"),))
        prompt = question_prompt(layout, self.config.qa.instruction)
        return super().recorded_settings() | {"qa": vars(self.config.qa) | {"prompt": prompt}}

    @property
    def _chosen_metrics(self) -> list[str]:
        chosen = self.config.eval.metrics
        return chosen if all(QA_PROTOCOL in METRICS[name].protocols for name in chosen) else []

    def _final_split(self) -> str | None:
        """None where `data.path` has only the training questions."""
        data, split = self.config.data, self.config.eval.split
        try:
            return None if self._learned_files(path_of(data, "train")) else split
        except RadiError:
            if data.train_path or split == "test":  # Then the user asked for that split.
                raise
            return None

    def _learned_files(self, source: str) -> list[Path]:
        learned = {file.resolve() for file in question_files(source, "train")}
        files = question_files(self.config.data.path, self.config.eval.split)
        return [file for file in files if file.resolve() in learned]

    def _searches_own(self, retrieval: RetrievalConfig) -> bool:
        elsewhere = retrieval.corpus or retrieval.index
        return retrieval.enabled and not (
            elsewhere or RETRIEVERS[retrieval.kind].has_own_passages()
        )

    def _searches_gold_only(self) -> bool:
        path, split = self.config.data.path, self.config.eval.split
        return (
            self._searches_own(self.config.retrieval)
            and any(question.gold_only for question in self._questions(path, split))
            and not corpus_beside(path, split)
        )

    def _documents_for_own_inputs(self) -> Corpus:
        path, advice = self.config.data.path, "give retrieval.corpus=FOLDER with your text files"
        if path == Config().data.path:
            raise RadiError(f"there is nothing to answer from; {advice}, or retrieval.kind=none")
        try:
            documents = self._documents(path, self.config.eval.split)
        except RadiError as error:
            raise RadiError(f"{advice}, since data.path cannot be used: {error}") from error
        notice(f"Searching the documents of {path}; retrieval.corpus names others.")
        return documents

    def _documents(self, path: str, split: str) -> Corpus:
        characters, files = self.config.retrieval.chunk_characters, corpus_beside(path, split)
        if files:
            return document_corpus(list(map(str, files)), characters)
        questions = self._questions(path, split)
        documents = own_documents(questions)
        if not documents:
            raise RadiError(
                f"{path} has questions but no documents; "
                "set retrieval.corpus or retrieval.index, or retrieval.kind=none; for rows with "
                "ctxs, set retrieval.kind=file retrieval.hits=FILE"
            )
        if any(question.gold_only for question in questions):
            warn(_GOLD_ONLY)
        return own_corpus(documents, characters)
