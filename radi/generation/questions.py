"""Giving questions their passages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from radi.config.bundled import SAMPLE_NAME
from radi.config.recipes import with_settings
from radi.config.retrieval import RetrievalConfig
from radi.config.schema import Config
from radi.console import notice, warn
from radi.data.documents import document_files
from radi.data.question_layouts import Question
from radi.data.questions import corpus_beside, load_questions, own_documents, path_of
from radi.errors import RadiError
from radi.retrieval.corpora import Corpus, document_corpus, own_corpus
from radi.retrieval.search import PassageSearch, retrieves

GOLD_ONLY = (
    "The corpus is nothing but the questions' own evidence, which makes retrieval too easy; "
    "put the data set's corpus.json beside them, or set retrieval.corpus."
)


def retrieved_questions(config: Config, split: str, whole: Sequence[Question]) -> list[Question]:
    """The first `eval.limit` of a split, with retrieved passages in place of their own contexts.

    The corpus stays that of the whole split.
    """
    return with_passages(question_search(config, split, whole), whole[: config.eval.limit])


def ask(config: Config, texts: Sequence[str]) -> list[Question]:
    """Questions with passages from where those of `eval.split` would come."""
    retrieval = config.retrieval
    if retrieves(retrieval) and not (retrieval.corpus or retrieval.index):
        advice = "give retrieval.corpus=FOLDER with your text files"
        if config.data.path == Config().data.path:
            raise RadiError(f"there is nothing to answer from; {advice}, or retrieval.kind=none")
        try:
            search = question_search(config, config.eval.split)
        except RadiError as error:
            raise RadiError(f"{advice}, since data.path cannot be used: {error}") from error
        notice(f"Searching the documents of {config.data.path}; retrieval.corpus names others.")
    else:
        search = question_search(config, config.eval.split)
    return with_passages(search, [Question(text=text) for text in texts])


def check_documents(settings: Mapping[str, Any]) -> None:
    """Refuse a corpus without text before a large model is loaded."""
    document_files(with_settings(Config(), settings, "command line").retrieval.corpus)


def with_passages(search: PassageSearch, questions: Sequence[Question]) -> list[Question]:
    return cast(list[Question], search.attach(questions).examples)


def question_search(
    config: Config, split: str, questions: Sequence[Question] | None = None
) -> PassageSearch:
    """A search of `retrieval.corpus` or `retrieval.index`, else of the split's own documents.

    No answer is a passage, and no passage is filtered: evidence is meant to hold the answer.
    """
    retrieval, path = config.retrieval, path_of(config.data, split)
    if retrieval.corpus == [SAMPLE_NAME]:
        retrieval, path, questions = replace(retrieval, corpus=[]), SAMPLE_NAME, None
    if retrieval.corpus or retrieval.index or not retrieves(retrieval):
        return PassageSearch(retrieval, (), ())
    return PassageSearch(retrieval, (), (), _own_corpus(retrieval, path, split, questions))


def searches_gold_only(config: Config, split: str, questions: Sequence[Question]) -> bool:
    retrieval = config.retrieval
    return (
        retrieves(retrieval)
        and not (retrieval.corpus or retrieval.index)
        and any(question.gold_only for question in questions)
        and not corpus_beside(path_of(config.data, split), split)
    )


def _own_corpus(
    retrieval: RetrievalConfig, path: str, split: str, questions: Sequence[Question] | None
) -> Corpus:
    if files := corpus_beside(path, split):
        return document_corpus(list(map(str, files)), retrieval.chunk_characters)
    questions = questions or load_questions(path, split)
    if not (documents := own_documents(questions)):
        raise RadiError(
            f"{path} has questions but no documents; "
            "set retrieval.corpus or retrieval.index, or retrieval.kind=none"
        )
    if any(question.gold_only for question in questions):
        warn(GOLD_ONLY)
    return own_corpus(documents, retrieval.chunk_characters)
