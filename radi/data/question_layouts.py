"""The ways in which question-answering data sets write down a question."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from radi.data.cells import as_index, as_literal, column_key, first_present, id_of, is_missing
from radi.data.delimited import read_cells
from radi.data.documents import titled
from radi.data.files import MAX_DATA_SET, fields_of
from radi.data.records import Example, Passage
from radi.data.rows import choose_column, columns_by_role, rows
from radi.errors import RadiError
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


class _Entry(NamedTuple):
    """A row, with its question and its answers picked out."""

    location: str
    row: _Row
    question: str
    answer: Any
    columns: tuple[str, str | None]


class QuestionFile:
    """Reads one file. A document that several questions share is kept once."""

    def __init__(self, file: Path, source: str | None = None, target: str | None = None) -> None:
        """`source` and `target` are the user's names for the two columns."""
        self.file = file
        self._question_names = (column_key(source),) if source else _QUESTION
        self._answer_names = (column_key(target),) if target else _ANSWER
        self._documents: dict[str, Passage] = {}
        self.unanswerable = 0

    def read(self) -> Iterator[tuple[str, Question]]:
        """Each question with its location in the file, less the unanswerable ones."""
        entries = [self._entry(row, location) for location, row in self._rows()]
        if not entries:
            return
        source, target = entries[0].columns
        columns = tuple(
            columns_by_role(entries[0].row, [source], [target] if target else []).items()
        )
        has_answers = any(entry.answer not in (None, *_NO_ANSWERS) for entry in entries)
        by_label = any(map(_names_no_choice, entries))
        for number, (location, row, text, answer, _) in enumerate(entries, 1):
            marked = row.get("is_impossible") is True or row.get("answerable") is False
            if marked or (has_answers and answer in _NO_ANSWERS):
                self.unanswerable += 1
                continue
            answers = list(filter(None, _answers([answer, row.get("answer_aliases")], location)))
            choices = _choices(row) if by_label else {}
            if choices:
                answers = [_chosen(label, choices, location) for label in answers]
            contexts = dict.fromkeys(filter(None, self._contexts(row, location)))
            question = Question(
                references=tuple(dict.fromkeys(answers)),
                text=text,
                passages=tuple(map(self._document, contexts)),
                id=id_of(row) or f"{self.file.name}:{number}",
                gold_only=bool(first_present(_EVIDENCE, row)),
                columns=columns,
            )
            yield location, question

    def _rows(self) -> Iterator[tuple[str, _Row]]:
        table = rows(self.file, self._question_names, limit=MAX_DATA_SET)
        if table is None:
            yield from _dpr_rows(self.file)
            return
        for row in table:
            if row.printed:
                lists = row.fields.keys() & {*self._answer_names, *_CHOICES}
                parsed = {name: _listed(row.fields[name], row.location) for name in lists}
                yield row.location, row.fields | parsed
            else:
                yield from _unnested(fields_of(row.value), row.location, self._question_names)

    def _entry(self, row: _Row, location: str) -> _Entry:
        source = choose_column(
            self._question_names, row, location, "question", "data.source_column"
        )
        if not (source and isinstance(row[source], str) and row[source].strip()):
            names = " or ".join(f'"{name}"' for name in self._question_names)
            raise RadiError(f"{location}: expected a question in {names}")
        present = [name for name in self._answer_names if name in row and name != source]
        target = _answer_column(present, row, location)
        answer = row[target] if target else None
        return _Entry(location, row, row[source].strip(), answer, (source, target))

    def _document(self, text: str) -> Passage:
        if text not in self._documents:
            name = self.file.name
            self._documents[text] = Passage(f"{name}:{len(self._documents) + 1}", text, name)
        return self._documents[text]

    def _contexts(self, row: _Row, location: str) -> Iterator[str]:
        context = row.get("context", fields_of(row.get("metadata")).get("context", []))
        found = [*_as_rows(context), *_as_rows(row.get("paragraphs", []))]
        found += _as_rows(row.get(first_present(_EVIDENCE, row) or "", []))
        for column, field in _TRIVIA_COLUMNS.items():
            found += [page.get(field, "") for page in map(fields_of, _as_rows(row.get(column)))]
        for context in found:
            text = _context_text(context)
            if text is None:
                raise RadiError(
                    f"{location}: a context must be a text, or a title and its sentences"
                )
            yield text
        for field, folder in _TRIVIA_FOLDERS.items():
            for page in map(fields_of, _as_rows(row.get(field))):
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


def _unnested(row: _Row, location: str, names: Sequence[str]) -> Iterator[tuple[str, _Row]]:
    """SQuAD nests questions in paragraphs in articles; TriviaQA lists them under `Data`."""
    nested = [field for field in ("data", "paragraphs", "qas") if isinstance(row.get(field), list)]
    if not nested or first_present(names, row):
        yield location, row
        return
    shared = {"context": row["context"]} if "context" in row else {}
    for at, inner in enumerate(row[nested[0]]):
        yield from _unnested(shared | fields_of(inner), f"{location}, {nested[0]}[{at}]", names)


def _dpr_rows(file: Path) -> Iterator[tuple[str, _Row]]:
    """DPR's layout has no header: a line is a question, a tab and a list of answers."""
    for number, cells in read_cells(file, "\t"):
        location = f"{file}, line {number}"
        if any(cells[2:]) or not _LIST.match("".join(cells[1:])):
            raise RadiError(
                f"{location}: expected a question, a tab and a list of answers, such as ['red']; "
                "or add a header with the columns question and answer"
            )
        yield location, {"question": cells[0], "answers": _listed(cells[1], location)}


def _listed(cell: str, location: str) -> Any:
    """A cell's list or object; any other cell is one answer."""
    cell = cell.strip()
    value = as_literal(cell) if cell[:1] + cell[-1:] in ("[]", "{}") else None
    if isinstance(value, list | dict):
        return value
    if _LIST.match(cell):
        raise RadiError(
            f'{location}: the list of answers is broken; write it as ["red", "dark red"]'
        )
    return cell


def _answer_column(present: list[str], row: _Row, location: str) -> str | None:
    filled = [name for name in present if row[name] not in ("", *_NO_ANSWERS)]
    if len(filled) < 2:
        return next(iter(filled or present), None)
    # ARC's label beside its choice's text says the same.
    answers = {name: list(_answers(row[name], location)) for name in filled if name != "answerkey"}
    return choose_column(filled, answers, location, "answer", "data.target_column")


def _choices(row: _Row) -> dict[str, str]:
    """Each choice's text under its labels: its own, or else its number from 0 and its letter."""
    given = row.get(first_present(_CHOICES, row) or "")
    if not isinstance(given, list | dict):
        return {}
    if isinstance(given, dict) and all(isinstance(text, str) for text in given.values()):
        return given
    choices: dict[str, str] = {}
    for at, entry in enumerate(_as_rows(given)):
        fields = fields_of(entry) or {"text": entry}
        labels = [fields["label"]] if "label" in fields else [at, chr(ord("A") + at)]
        choices |= dict.fromkeys(map(str, labels), str(fields.get("text", "")).strip())
    return choices


def _names_no_choice(entry: _Entry) -> bool:
    """One such label shows that a file's "2" is the third choice, even where a choice is "2"."""
    location, row, _, given, _ = entry
    choices = _choices(row)
    if not choices:
        return False
    listed = given if isinstance(given, list) else [given]
    texts = row[first_present(_CHOICES, row) or ""]
    if any(type(one) is int for one in listed) and all(isinstance(one, str) for one in texts):
        return True
    labels = map(as_index, _answers(given, location))
    return any(label in choices and label not in choices.values() for label in labels)


def _chosen(answer: str, choices: dict[str, str], location: str) -> str:
    label = as_index(answer)
    if label not in choices:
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
    else:
        fields = fields_of(value)
        if not first_present(_ALIASES, fields):
            raise RadiError(f"{location}: an answer must be a text or a list of texts")
        yield from _answers([fields.get(field) for field in _ALIASES], location)


def _as_rows(value: Any) -> list[Any]:
    """A list as it is; the hub's columns, an object of equally long lists, as their rows."""
    if isinstance(value, dict) and all(isinstance(column, list) for column in value.values()):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=False)]
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _context_text(entry: Any) -> str | None:
    if isinstance(entry, list) and len(entry) == 2:
        return titled(*entry)
    fields = fields_of(entry)
    if fields:
        field = first_present(("paragraph_text", "sentences", "content", "fact", "text"), fields)
        return titled(fields.get("title"), fields.get(field or ""))
    return titled(None, entry)
