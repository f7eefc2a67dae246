"""The ways in which question-answering data sets write down a question."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radi.data import delimited
from radi.data.cells import (
    as_index,
    as_literal,
    column_key,
    columns_by_role,
    first_present,
    id_of,
    is_missing,
    only_present,
)
from radi.data.documents import titled
from radi.data.files import NOT_TEXT, ending, fields_of, has_records, read_records
from radi.data.records import Example, Passage
from radi.errors import AmbiguousColumnsError, RadiError
from radi.reading import read_text

_QUESTION = ("question", "query", "input")
_ANSWER = ("golden_answers", "answers", "answer", "references", "target", "answerkey")
_CHOICES = ("choices", "options")
_ALIASES = ("text", "value", "aliases", "normalizedaliases", "normalized_aliases")
_EVIDENCE = ("evidence_list", "gold_list")
_TRIVIA_FOLDERS = {"entitypages": "wikipedia", "searchresults": "web"}
_TRIVIA_COLUMNS = {"entity_pages": "wiki_context", "search_results": "search_context"}
_LIST = re.compile(r"\s*\[\s*(?:['\"\u2018\u2019\u201c\u201d]|\])")
_NO_ANSWERS: tuple[Any, ...] = ([], {"text": [], "answer_start": []}, {"text": []})
"""How SQuAD 2.0's unanswerable questions come from the hub."""

_Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Question(Example):
    """`gold_only` says that its own passages are nothing but the evidence for its answer."""

    gold_only: bool = False
    columns: tuple[tuple[str, str], ...] = ()
    """Those of its file that were read, by role."""


class QuestionFile:
    """Reads one file. A document that several questions share is kept once."""

    def __init__(self, file: Path, source: str | None = None, target: str | None = None) -> None:
        """`source` and `target` are the user's names for the two columns."""
        self.file = file
        self._asking = (column_key(source),) if source else _QUESTION
        self._answering = (column_key(target),) if target else _ANSWER
        self._columns: tuple[tuple[str, str], ...] = ()
        self.unanswerable = 0
        self._documents: dict[str, Passage] = {}

    def read(self) -> Iterator[tuple[str, Question]]:
        """Each question with its location in the file, less the unanswerable ones."""
        rows = [(location, self._resolved(row, location)) for location, row in self._rows()]
        answered = any(row.get("answer") not in (None, *_NO_ANSWERS) for _, row in rows)
        by_position = any(_names_no_choice(row, location) for location, row in rows)
        for number, (location, row) in enumerate(rows, 1):
            text = row.get("question")
            if not (isinstance(text, str) and text.strip()):
                names = " or ".join(f'"{name}"' for name in self._asking)
                raise RadiError(f"{location}: expected a question in {names}")
            marked = row.get("is_impossible") is True or row.get("answerable") is False
            if marked or (answered and row.get("answer") in _NO_ANSWERS):
                self.unanswerable += 1
                continue
            answers = [
                *filter(None, _answers([row.get("answer"), row.get("answer_aliases")], location))
            ]
            if by_position and (choices := _choices(row)):
                answers = [_chosen(answer, choices, location) for answer in answers]
            texts = dict.fromkeys(filter(None, self._contexts(row, location)))
            question = Question(
                references=tuple(dict.fromkeys(answers)),
                text=text.strip(),
                passages=tuple(map(self._document, texts)),
                id=id_of(row) or f"{self.file.name}:{number}",
                gold_only=bool(first_present(_EVIDENCE, row)),
                columns=self._columns,
            )
            yield location, question

    def _resolved(self, row: _Row, location: str) -> _Row:
        """With its question under "question", and any answers under "answer"."""
        source = only_present(self._asking, row, location, "question", "data.source_column")
        given = [name for name in self._answering if name in row and name != source]
        filled = [name for name in given if row[name] not in ("", *_NO_ANSWERS)]
        texts = {name: [*_answers(row[name], location)] for name in filled if filled[1:]}
        for other in filled[1:]:
            # A label beside its choice's text, or one answer beside all, says the same.
            if other != "answerkey" and not {*texts[other]} <= {*texts[filled[0]]}:
                raise AmbiguousColumnsError(
                    f"{location}: {filled[0]} and {other} could each be the answer; "
                    "set data.target_column to one"
                )
        target = (filled or given)[:1]
        self._columns = self._columns or (*columns_by_role(row, [source or ""], target).items(),)
        rest = {name: value for name, value in row.items() if name not in _ANSWER}
        rest["question"] = row.get(source or "")
        return rest | {"answer": row[target[0]]} if target else rest

    def _rows(self) -> Iterator[tuple[str, _Row]]:
        if ending(self.file) in NOT_TEXT and ending(self.file) != ".parquet":
            raise RadiError(f"{self.file} is not a data format; save it as JSON Lines, CSV or TSV")
        if not has_records(self.file):
            yield from _table_rows(self.file, self._asking, self._answering)
            return
        for _, location, value in read_records(self.file):
            yield from _unnested(fields_of(value), location, self._asking)

    def _document(self, text: str) -> Passage:
        if text not in self._documents:
            name = self.file.name
            self._documents[text] = Passage(f"{name}:{len(self._documents) + 1}", text, name)
        return self._documents[text]

    def _contexts(self, row: _Row, location: str) -> Iterator[str]:
        context = row.get("context", fields_of(row.get("metadata")).get("context", []))
        entries = [*_entries(context), *_entries(row.get("paragraphs", []))]
        entries += _entries(row.get(first_present(_EVIDENCE, row) or "", []))
        for column, field in _TRIVIA_COLUMNS.items():
            entries += [page.get(field, "") for page in map(fields_of, _entries(row.get(column)))]
        for entry in entries:
            if (text := _context_text(entry)) is None:
                raise RadiError(
                    f"{location}: a context must be a text, or a title and its sentences"
                )
            yield text
        for field, folder in _TRIVIA_FOLDERS.items():
            for page in map(fields_of, _entries(row.get(field))):
                yield self._evidence(folder, str(page.get("filename", "")), location)

    def _evidence(self, kind: str, name: str, location: str) -> str:
        """TriviaQA keeps its documents in `evidence/`, beside the folder of its questions."""
        for home in self.file.absolute().parents[:2]:
            folder = home / "evidence" / kind
            if name and folder.is_dir():
                if Path(name).is_absolute() or ".." in Path(name).parts:
                    raise RadiError(f"{location}: the evidence {name} lies outside {folder}")
                return read_text(folder / name).strip()
        return ""


def _unnested(row: _Row, location: str, asking: Sequence[str]) -> Iterator[tuple[str, _Row]]:
    """SQuAD nests questions in paragraphs in articles; TriviaQA lists them under `Data`."""
    if not first_present(asking, row):
        for field in ("data", "paragraphs", "qas"):
            if isinstance(row.get(field), list):
                shared = {"context": row["context"]} if "context" in row else {}
                for at, inner in enumerate(row[field]):
                    yield from _unnested(
                        shared | fields_of(inner), f"{location}, {field}[{at}]", asking
                    )
                return
    yield location, row


def _table_rows(
    file: Path, asking: Sequence[str], answering: Sequence[str]
) -> Iterator[tuple[str, _Row]]:
    """A table with a header, or DPR's layout: a question, a tab and a list of answers."""
    header = delimited.find_header(file, lambda keys: bool(first_present(asking, keys)))
    line, delimiter, keys = header or (0, "\t", ["question", "answers"])
    for number, cells in delimited.read_cells(file, delimiter, after=line):
        location = f"{file}, line {number}"
        if not header and (any(cells[2:]) or not _LIST.match("".join(cells[1:]))):
            raise RadiError(
                f"{location}: expected a question, a tab and a list of answers, such as ['red']; "
                "or add a header with the columns question and answer"
            )
        delimited.check_width(cells, keys, file, number)
        if [cell.strip().lower() for cell in cells] == keys:  # Where files were joined.
            continue
        row: _Row = dict(zip(keys, cells, strict=False))
        for field in row.keys() & {*answering, *_CHOICES}:
            row[field] = _listed(row[field].strip(), location)
        yield location, row


def _listed(cell: str, location: str) -> Any:
    """A cell's list or object; any other cell is one answer."""
    if cell[:1] + cell[-1:] in ("[]", "{}") and isinstance(value := as_literal(cell), list | dict):
        return value
    if _LIST.match(cell):
        raise RadiError(
            f'{location}: the list of answers is broken; write it as ["red", "dark red"]'
        )
    return cell


def _choices(row: _Row) -> dict[str, str]:
    """Each choice's text under its labels: its own, or else its number from 0 and its letter."""
    given = row.get(first_present(_CHOICES, row) or "")
    if not isinstance(given, list | dict):
        return {}
    if isinstance(given, dict) and all(isinstance(text, str) for text in given.values()):
        return given
    choices: dict[str, str] = {}
    for at, entry in enumerate(_entries(given)):
        fields = fields_of(entry) or {"text": entry}
        labels = [fields["label"]] if "label" in fields else [at, chr(ord("A") + at)]
        choices |= dict.fromkeys(map(str, labels), str(fields.get("text", "")).strip())
    return choices


def _names_no_choice(row: _Row, location: str) -> bool:
    """One such label shows that a file's "2" is the third choice, even where a choice is "2"."""
    if not (choices := _choices(row)):
        return False
    given = row.get("answer")
    listed = given if isinstance(given, list) else [given]
    texts = row[first_present(_CHOICES, row) or ""]
    if any(type(one) is int for one in listed) and all(isinstance(one, str) for one in texts):
        return True
    labels = map(as_index, _answers(given, location))
    return any(label in choices and label not in choices.values() for label in labels)


def _chosen(answer: str, choices: dict[str, str], location: str) -> str:
    if (label := as_index(answer)) not in choices:
        raise RadiError(
            f"{location}: the answer {answer[:40]!r} names none of its choices; "
            "give each answer as a number from 0, or each as the choice's text"
        )
    return choices[label]


def _answers(value: Any, location: str) -> Iterator[str]:
    if is_missing(value):
        return
    if isinstance(value, bool):
        yield "yes" if value else "no"
    elif isinstance(value, str | int | float):
        yield str(value).strip()
    elif isinstance(value, list):
        for inner in value:
            yield from _answers(inner, location)
    elif first_present(_ALIASES, fields := fields_of(value)):
        yield from _answers([fields.get(field) for field in _ALIASES], location)
    else:
        raise RadiError(f"{location}: an answer must be a text or a list of texts")


def _entries(value: Any) -> list[Any]:
    """A list as it is; the hub's columns, an object of equally long lists, as their rows."""
    if isinstance(value, dict) and all(isinstance(column, list) for column in value.values()):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=False)]
    return value if isinstance(value, list) else [] if value is None else [value]


def _context_text(entry: Any) -> str | None:
    if isinstance(entry, list) and len(entry) == 2:
        return titled(*entry)
    if fields := fields_of(entry):
        field = first_present(("paragraph_text", "sentences", "content", "fact", "text"), fields)
        return titled(fields.get("title"), fields.get(field or ""))
    return titled(None, entry)
