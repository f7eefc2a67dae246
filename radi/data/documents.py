"""Documents, which are whole text files or records, and the chunks that they are cut into."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from radi.data.cells import first_present
from radi.data.corpus import (
    ID_COLUMNS,
    NoTextError,
    existing_corpus,
    files_below,
    leave_out,
    read_passages,
)
from radi.data.delimited import DELIMITED
from radi.data.files import JSON, check_format, ending, fields_of, read_records
from radi.data.records import Passage
from radi.errors import RadiError
from radi.reading import read_text

CHUNKER = "sentences-1"
"""Part of a chunked corpus's fingerprint. A change to `chunks` needs a new name."""

_TEXTS = (".txt", ".text", ".md", ".markdown", ".rst")
_RECORDS = (*JSON, ".parquet")
_TEXT_FIELDS = ("text", "contents", "content", "passage", "paragraph_text", "body", "sentences")
_CLOSERS = "\"')\\]\u201d\u2019"
# Each is greedy, and so finds the last such place. An initial, as in "J. Smith", ends nothing.
_SENTENCE_END = re.compile(
    rf"(?s).*(?:(?<!\b[A-Z])[.!?][{_CLOSERS}]*(?=\s+[^\sa-z])"
    r"|\S(?=[ \t]*\n\s*\n)|[\u3002\uff01\uff1f])"
)
_WORD_END = re.compile(r"(?s).*\S(?=\s)")
_NOT_BLANK = re.compile(r"\S")
_LOOK_AHEAD = 8


def chunks(text: str, characters: int) -> list[str]:
    """Pieces of at most `characters`, without overlap, which lose only the space between them.

    A piece ends with a sentence if one ends in its second half, else with a word.
    """
    if characters < 1:
        raise RadiError(f"a chunk cannot have {characters} characters; ask for at least 1")
    text, pieces, start = text.strip(), [], 0
    while len(text) - start > characters:
        end = start + _cut(text[start : start + characters + _LOOK_AHEAD], characters)
        pieces.append(text[start:end])
        following = _NOT_BLANK.search(text, end)
        start = following.start() if following else len(text)
    return [*pieces, text[start:]] if text else []


def chunked(documents: Iterable[Passage], characters: int | None) -> Iterator[Passage]:
    """Each document's chunks, with `#1`, `#2`... after its id if it has several."""
    for document in documents:
        pieces = chunks(document.text, characters) if characters else [document.text]
        for number, piece in enumerate(pieces, 1):
            suffix = f"#{number}" if len(pieces) > 1 else ""
            yield replace(document, id=document.id + suffix, text=piece)


def document_files(paths: Sequence[str]) -> dict[Path, str]:
    """The files that `paths` name, each with its name within the folder given, sorted by that."""
    files: dict[Path, tuple[Path, str]] = {}
    for path in paths:
        root = existing_corpus(path)
        if root.is_dir():
            found = {file: file.relative_to(root).as_posix() for file in _files_in(root)}
        else:
            found = {root: root.name} if _has_text(root) else {}
        if not found:
            raise RadiError(
                f"the corpus {path} has no text; give it .txt or .md files, "
                "or .jsonl or .tsv files with a text column"
            )
        for file, name in found.items():
            # A file's name may hold bytes that are not text.
            files.setdefault(file.resolve(), (file, name.encode(errors="replace").decode()))
    return dict(sorted(files.values(), key=lambda named: (named[1], named[0])))


def read_documents(file: Path, name: str) -> Iterator[Passage]:
    """A text file as one document, or a document for each record or row. `name` is their source."""
    if ending(file) in _RECORDS:
        yield from _from_records(file, name)
    elif ending(file) in DELIMITED:
        yield from (replace(row, source=name) for row in read_passages(file))
    else:
        check_format(file)
        text = read_text(file).strip()
        if text:
            yield Passage(name, text, name)


def titled(title: Any, text: Any) -> str | None:
    """A text, or its sentences, below its title. None if `text` is neither."""
    if isinstance(text, list) and all(isinstance(sentence, str) for sentence in text):
        text = " ".join(filter(None, map(str.strip, text)))
    if not isinstance(text, str):
        return None
    heading = title.strip() if isinstance(title, str) else ""
    return f"{heading}\n{text.strip()}".strip() if text.strip() else ""


def _cut(window: str, characters: int) -> int:
    for pattern, least in ((_SENTENCE_END, characters // 2), (_WORD_END, 0)):
        found = pattern.match(window)
        while found and found.end() > characters:
            # A word's end needs the space after it, so only a sentence's would be found again.
            end = found.end() - 1 if pattern is _SENTENCE_END else found.end()
            found = pattern.match(window, 0, end)
        if found and found.end() > least:
            return found.end()
    return characters


def _files_in(folder: Path) -> list[Path]:
    files, others = [], []
    for file in filter(Path.is_file, files_below(folder)):
        if ending(file) not in (*_TEXTS, *_RECORDS, *DELIMITED):
            others.append(file)
            continue
        try:
            if _has_text(file):
                files.append(file)
        except NoTextError:
            others.append(file)
    if files and others:
        leave_out(folder, files, others)
    return files


def _has_text(file: Path) -> bool:
    return next(read_documents(file, file.name), None) is not None


def _from_records(file: Path, name: str) -> Iterator[Passage]:
    for number, location, value in read_records(file):
        row = {"text": value} if isinstance(value, str) else fields_of(value)
        field = first_present(_TEXT_FIELDS, row)
        if field:
            own_id = row.get(first_present(ID_COLUMNS, row) or "id", f"{name}:{number}")
            texts = {str(own_id): titled(row.get("title"), row[field])}
        elif row and all(isinstance(sentences, list) for sentences in value.values()):
            texts = {title: titled(title, sentences) for title, sentences in value.items()}
        elif isinstance(value, dict) and first_present(_TEXT_FIELDS, value):
            continue  # A null text is an empty one.
        else:
            texts = {"": None}
        if None in texts.values():
            raise NoTextError(f'{location}: expected a string in "text", "contents" or "body"')
        yield from (Passage(key, text, name) for key, text in texts.items() if text)
