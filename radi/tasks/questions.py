"""The task `qa`: answering questions from documents.

No answer is a passage, and no passage is filtered: evidence is meant to hold the answer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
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
from radi.data.documents import chunked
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
from radi.data.splits import Splits
from radi.errors import RadiError
from radi.metrics import bootstrap
from radi.metrics.answers import holds_answer
from radi.metrics.base import Scoring
from radi.metrics.scores import Measured
from radi.registry import METRICS, RETRIEVERS
from radi.retrieval.corpora import Corpus, document_corpus, own_corpus
from radi.retrieval.search import PassageSearch, check_retrieval, corpus_fingerprint, retrieves
from radi.runs.checksums import remembered_fingerprint
from radi.runs.fingerprint import fingerprint
from radi.tasks.base import Task, TrainingData
from radi.tasks.long_answers import most_words, with_long_answers
from radi.tasks.prompts import Prompt, question_prompt

_GOLD_ONLY = (
    "The corpus is nothing but the questions' own evidence, which makes retrieval too easy; "
    "put the data set's corpus.json beside them, or set retrieval.corpus."
)
_HOLDOUT_METRICS = ("f1", "exact_match", "precision", "recall")
_HIT_FIELDS = ("id", "text", "score", "source")


class Questions(Task):
    protocols, unit, scores_each_example = (QA_PROTOCOL,), "question", True
    scoring_keys, recipe = (
        (*Task.scoring_keys, "eval.limit", "qa.long_answer_words"),
        RECIPES / "spread.yaml",
    )
    inputs = 'questions, such as ["Who built the mill?"]'
    usage = 'answer THIS_FOLDER "YOUR QUESTION" retrieval.corpus=YOUR_DOCUMENTS'
    pipeline_tag = "question-answering"
    baseline_splits = Splits([], [], {})

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        columns = {name: getattr(config.data, name) for name in ("source_column", "target_column")}
        self._questions = cache(partial(load_questions, **columns))
        self._long = cache(self._derive)

    def read(self, split: str) -> list[Example]:
        path, least = path_of(self.config.data, split), self.config.qa.long_answer_words
        return list(self._long(path, split, least) if least else self._questions(path, split))

    def columns(self, split: str) -> dict[str, str]:
        return dict(self._questions(path_of(self.config.data, split), split)[0].columns)

    def references(self, split: str) -> list[Example]:
        return self.read(split)[: self.config.eval.limit]

    def data_name(self, examples: Sequence[Example]) -> str:
        name, least = questions_name(self.config.data.path), self.config.qa.long_answer_words
        return (
            f"{name}, with derived answers of {least} to {most_words(least)} words"
            if least
            else name
        )

    def refuse_training_data(self, trained: Config) -> None:
        if Path(source := path_of(trained.data, "train")).exists():
            for file in self._learned_files(source):
                raise RadiError(
                    f"{file}: the model was trained on this file; "
                    "give data.path=FILE_OR_FOLDER with other questions"
                )

    def training_data(self) -> TrainingData:
        config, asked = self.config, self.read("train")
        source, final = path_of(config.data, "train"), None
        with suppress(
            *() if config.data.train_path or config.eval.split == "test" else (RadiError,)
        ):
            final = None if self._learned_files(source) else config.eval.split
        train = self.without_pairs_of({final: self.read(final)} if final else {}, asked)
        train, holdout = split_questions([one.composed() for one in train], config.data.holdout)
        contents = [(q.text, q.references, [p.text for p in q.passages]) for q in asked]
        digests = {"data": fingerprint(contents), "corpus": corpus_fingerprint(config.retrieval)}
        notes = ["Nothing is evaluated, as data.path has only the training questions."]
        return TrainingData(
            *(source, digests, train, holdout),
            final_split=final,
            notes=[] if final else notes,
            is_users_own=questions_name(source) == source,
            columns=self.columns("train"),
        )

    def check_retrieval(self) -> None:
        check_retrieval(replace(self.config.retrieval, include_train=True))

    def corpus_fingerprint(self, split: str) -> str:
        if not self._searches_own(self.config.retrieval):
            return super().corpus_fingerprint(split)
        files = corpus_beside(path_of(self.config.data, split), split)
        return "".join(map(remembered_fingerprint, files))

    def search(
        self, split: str | None, train: Sequence[str], blocked: Sequence[str]
    ) -> PassageSearch:
        """Of `retrieval.corpus` or `retrieval.index`, else of the split's own documents."""
        retrieval, path = self.config.retrieval, self.config.data.path
        if retrieval.corpus == [SAMPLE_NAME]:
            retrieval = replace(retrieval, corpus=[])
            documents = (
                self._documents(SAMPLE_NAME, split) if self._searches_own(retrieval) else None
            )
        elif not self._searches_own(retrieval):
            documents = None
        elif split:
            documents = self._documents(path_of(self.config.data, split), split)
        else:
            advice = "give retrieval.corpus=FOLDER with your text files"
            if path == Config().data.path:
                raise RadiError(
                    f"there is nothing to answer from; {advice}, or retrieval.kind=none"
                )
            try:
                documents = self._documents(path, None)
            except RadiError as error:
                raise RadiError(f"{advice}, since data.path cannot be used: {error}") from error
            notice(f"Searching the documents of {path}; retrieval.corpus names others.")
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

    def prompt_layout(self) -> str:
        return self.prompt(Example(text="...")).plain()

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
        sections: dict[str, Any] = {
            "correlations": {
                name: bootstrap.pearson(drift, column) for name, column in columns.items()
            }
        }
        if not scoring.outputs:
            return sections
        held = [holds_answer(e.passages, e.references) for e in scoring.examples if e.references]
        counts = {
            name: [getattr(output, name) for output in scoring.outputs]
            for name in ("generated_tokens", "model_calls")
        }
        return sections | {
            "source": report["source"] | ({"answer_retrieved_share": fmean(held)} if held else {}),
            "cost": report["cost"] | {n: round(sum(c)) for n, c in counts.items() if None not in c},
            "notes": report["notes"] + [_GOLD_ONLY] * self._searches_gold_only(),
        }

    def recorded_settings(self) -> dict[str, Any]:
        layout = Example(text="QUESTION", passages=(Passage("", "PASSAGE"),))
        return super().recorded_settings() | {
            "qa": vars(self.config.qa)
            | {"prompt": question_prompt(layout, self.config.qa.instruction)}
        }

    @property
    def _chosen_metrics(self) -> list[str]:
        chosen = self.config.eval.metrics
        return chosen if all(QA_PROTOCOL in METRICS[name].protocols for name in chosen) else []

    def _derive(self, path: str, split: str, least: int) -> list[Example]:
        questions = self._questions(path, split)
        derived = with_long_answers(questions, least)
        if split == "train":  # Past its chunk, an answer would teach the model to invent.
            size = self.config.retrieval.chunk_characters
            derived = [
                q
                for q in derived
                if any(q.references[0] in c.text for c in chunked(q.passages, size))
            ]
        if not derived:
            lack = f"no answer starts two or more sentences of {least} to {most_words(least)} words"
            if not any(question.passages for question in questions):
                lack = "the questions have no context to take long answers from"
            keys = "data.train_path and data.path" if split == "train" else "data.path"
            raise RadiError(f"{path}: {lack}; set {keys}, or change qa.long_answer_words")
        notice(
            f"{path}: derived long answers for {len(derived):,} of {len(questions):,} questions."
        )
        return derived

    def _learned_files(self, source: str) -> list[Path]:
        learned = {file.resolve() for file in question_files(source, "train")}
        files = question_files(self.config.data.path, self.config.eval.split)
        return [file for file in files if file.resolve() in learned]

    def _searches_own(self, retrieval: RetrievalConfig) -> bool:
        elsewhere = retrieval.corpus or retrieval.index
        return retrieves(retrieval) and not (
            elsewhere or RETRIEVERS[retrieval.kind].has_own_passages()
        )

    def _searches_gold_only(self) -> bool:
        path, split = self.config.data.path, self.config.eval.split
        return (
            self._searches_own(self.config.retrieval)
            and any(question.gold_only for question in self._questions(path, split))
            and not corpus_beside(path, split)
        )

    def _documents(self, path: str, split: str | None) -> Corpus:
        split, characters = split or self.config.eval.split, self.config.retrieval.chunk_characters
        if files := corpus_beside(path, split):
            return document_corpus(list(map(str, files)), characters)
        questions = self._questions(path, split)
        if not (documents := own_documents(questions)):
            raise RadiError(
                f"{path} has questions but no documents; "
                "set retrieval.corpus or retrieval.index, or retrieval.kind=none; for rows with "
                "ctxs, set retrieval.kind=file retrieval.hits=FILE"
            )
        if any(question.gold_only for question in questions):
            warn(_GOLD_ONLY)
        return own_corpus(documents, characters)


def split_questions(
    questions: Sequence[Example], count: int
) -> tuple[list[Example], list[Example]]:
    """Return (rest, holdout), the same for every seed. They share no context and no question."""
    holdout = sorted(questions, key=lambda question: fingerprint(_context(question)))[:count]
    taken = {key for question in holdout for key in (_context(question), question.text)}
    rest = [q for q in questions if _context(q) not in taken and q.text not in taken]
    if len(rest) < len(questions) / 2:
        raise RadiError(
            f"data.holdout={count} would leave {len(rest):,} of the {len(questions):,} training "
            f"questions, under half; lower it, to data.holdout="
            f"{min(len(questions) // 10, count // 2)} for example"
        )
    return rest, holdout


def _context(question: Example) -> str:
    return question.passages[0].text if question.passages else question.text
