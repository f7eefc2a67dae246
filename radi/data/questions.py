"""A split of a question-answering data set, and the documents that come with it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from radi.config.bundled import SAMPLE, SAMPLE_NAME
from radi.config.data import DataConfig
from radi.console import notice
from radi.data import hub
from radi.data.configurations import USUAL_FOLDERS
from radi.data.datasets import SAMPLE_TITLE, collector_paused
from radi.data.delimited import DELIMITED
from radi.data.files import JSON, ending
from radi.data.layouts import check_split, split_of, visible_files
from radi.data.question_layouts import Question, QuestionFile
from radi.data.records import Passage
from radi.errors import RadiError

_ENDINGS = (*JSON, *DELIMITED, ".parquet", ".txt")
_NOT_QUESTIONS = re.compile(r"(?:readme|licen[sc]e|dataset_infos?|dataset_dict)\b")
_CORPUS = re.compile(r"(?:(.*)[._-])?corpus\.")


@collector_paused()
def load_questions(
    path: str, split: str, source_column: str | None = None, target_column: str | None = None
) -> list[Question]:
    """The questions of `split` in file order, each with an id of its own.

    `passages` is a question's own context, uncut, where the layout has one.
    """
    questions: list[Question] = []
    for file in question_files(path, split):
        # TriviaQA's files of one split overlap.
        known = {(question.id, question.text) for question in questions}
        found = _read(QuestionFile(file, source_column, target_column), split)
        questions += [one for one in found if (one.id, one.text) not in known]
    seen: Counter[str] = Counter()
    for at, question in enumerate(questions):
        seen[question.id] += 1
        if seen[question.id] > 1:
            questions[at] = replace(question, id=f"{question.id}~{seen[question.id]}")
    return questions


def question_files(path: str, split: str) -> list[Path]:
    """A file serves as any split. Of a folder: the files named after it, else after no split."""
    check_split(split)
    root = SAMPLE / "qa" if path == SAMPLE_NAME else hub.dataset_path(path, hub.DATA_FILES)
    if root.resolve() == SAMPLE.resolve():
        root /= "qa"
    if not root.is_dir():
        return [root]
    folders = (root / name for name in USUAL_FOLDERS)
    files = next(filter(None, map(_candidates, folders)), [])
    for wanted in (split, None):
        chosen = [file for file in files if split_of(file) == wanted]
        if chosen:
            return chosen
    inner = [sub for sub in sorted(root.glob("[!.]*/")) if _candidates(sub)]
    others = ", ".join(map(str, (files or inner)[:5]))
    remedy = f"name one of {others}" if others else f"add {split}.jsonl with question and answer"
    raise RadiError(f"{path} has no {split} questions; {remedy}")


def path_of(data: DataConfig, split: str) -> str:
    return data.train_path if split == "train" and data.train_path else data.path


def questions_name(path: str) -> str:
    """What to call the data beside a score."""
    root = SAMPLE if path == SAMPLE_NAME else Path(path).expanduser()
    bundled = root.resolve().is_relative_to(SAMPLE.resolve())
    return SAMPLE_TITLE if bundled else path


def corpus_beside(path: str, split: str) -> list[Path]:
    """The documents beside the questions: `corpus.json`, or `X_corpus.json` for `X.json`."""
    found = [
        other
        for file in question_files(path, split)
        for other in visible_files(file.parent)
        if other != file and _is_corpus_of(other, file)
    ]
    return list(dict.fromkeys(found))


def own_documents(questions: Iterable[Question]) -> list[Passage]:
    """The contexts of all the questions, each once."""
    documents: dict[str, Passage] = {}
    for question in questions:
        for passage in question.passages:
            documents.setdefault(passage.text, passage)
    return list(documents.values())


def _is_corpus_of(corpus: Path, questions: Path) -> bool:
    named = _CORPUS.match(corpus.name.lower())
    if not named or ending(corpus) not in JSON:
        return False
    return not named[1] or questions.name.lower().startswith(f"{named[1]}.")


def _candidates(folder: Path) -> list[Path]:
    return [
        file
        for file in visible_files(folder)
        if ending(file) in _ENDINGS
        and not (_NOT_QUESTIONS.match(file.name.lower()) or _CORPUS.match(file.name.lower()))
    ]


def _read(reader: QuestionFile, split: str) -> list[Question]:
    file, found = reader.file, list(reader.read())
    if not found:
        raise RadiError(f"{file} has no questions; is it the right file?")
    lacking = [location for location, question in found if not question.references]
    if lacking and len(lacking) < len(found):
        raise RadiError(f"{lacking[0]}: the answer is empty; fill it in or delete the question")
    if lacking and split == "train":
        raise RadiError(f'{file} has no answers to train on; add them under "answer"')
    if reader.unanswerable:
        notice(f"{file}: left out {reader.unanswerable:,} unanswerable question(s).")
    return [question for _, question in found]
