"""Retrieval corpora: text, tables and JSON Lines, streamed as passages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from radi.config.bundled import SAMPLE, SAMPLE_NAME
from radi.console import notice, warn
from radi.data.cells import column_key, first_present
from radi.data.delimited import DELIMITED, Header, check_width, find_header, read_cells
from radi.data.files import JSON, NOT_TEXT, ending, is_json, read_json_rows
from radi.data.records import MOST_LOST, Passage
from radi.errors import AmbiguousColumnsError, RadiError
from radi.reading import read_lines
from radi.runs.cache import cache_folder
from radi.text.words import UNSPACED

OPEN_NAME = "open"
ID_COLUMNS = ("id", "_id", "docid", "doc_id", "pid")

_ENDINGS = ("", ".txt", ".text", *DELIMITED, *JSON)
_DOCUMENTS = (*NOT_TEXT, ".md", ".markdown", ".rst", ".html", ".htm", ".doc", ".odt", ".rtf")
_DOCUMENTATION = ("readme", "license", "licence")
_TEXT_COLUMNS = ("text", "contents", "content", "passage", "sentence", "caption", "body")
_BEIR_CORPUS, _BEIR_QUERIES = re.compile(r"(corpus|collection)\."), re.compile(r"(queries|qrels)\.")
_ID_BEFORE_A_SEPARATOR = re.compile(r"[\w-]*\d[,;|\t](?![ \d])")
_ROWS_TO_JUDGE = 200
_notice_once = cache(notice)

_Texts = Iterator[tuple[int, str, str]]
"""Each row's number, its id or nothing, and its text."""


class NoTextError(RadiError):
    """A sound file that holds something other than passages."""


def corpus_files(paths: Sequence[str]) -> list[Path]:
    """The files that `paths` name, sorted. Only the start of each is read, as a check."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = _files_at(path)
        with_text = [file for file in found if next(read_passages(file), None)]
        if not with_text:
            raise RadiError(
                f"the corpus {path} has no text; give it a .txt file with a passage on each line, "
                "or a .tsv or .jsonl file with a text column"
            )
        for file in with_text:
            files.setdefault(file.resolve(), file)
    return sorted(files.values(), key=lambda file: (file.name, file))


def read_passages(file: Path) -> Iterator[Passage]:
    return (passage for _, passage in read_numbered_passages(file))


def read_numbered_passages(file: Path) -> Iterator[tuple[int, Passage]]:
    """Stream (line number from 1, passage). Rows without any text are no passages."""
    # Not by way of `rows`: a dict for each of millions of rows would double the time.
    if ending(file) in NOT_TEXT:
        raise RadiError(f"{file} is not a corpus format; save it as .txt, .tsv or .jsonl")
    if is_json(file):
        return _passages(file, _json_texts(file))
    if ending(file) in DELIMITED:
        return _passages(file, _table_texts(file))
    return _from_lines(file)


def open_corpus_folder() -> Path:
    return cache_folder("corpora", OPEN_NAME).absolute()


def corpus_path(path: str) -> Path:
    """A file or folder of the user's that is named `open` comes before radi's."""
    if path == OPEN_NAME and not Path(path).exists():
        return open_corpus_folder()
    return SAMPLE / "corpus.txt" if path == SAMPLE_NAME else Path(path).expanduser()


def existing_corpus(path: str) -> Path:
    root = corpus_path(path)
    if path and root.exists():
        return root
    if path == OPEN_NAME:
        raise RadiError("the open corpus is not set up; run 'radi setup corpus'")
    raise RadiError(f"the corpus {path} does not exist; check the path")


def files_below(folder: Path) -> list[Path]:
    """Less hidden files, and less the queries and judgements that BEIR keeps beside a corpus."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if not file.is_dir()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    ]
    homes = {file.parent for file in files if _BEIR_CORPUS.match(file.name)}
    queries = [
        file
        for file in files
        if (_BEIR_QUERIES.match(file.name) and file.parent in homes)
        or (file.parent.name in ("qrels", "queries") and file.parent.parent in homes)
    ]
    if queries:
        _notice_once(f"{folder}: left out {len(queries)} file(s) of queries or their judgements.")
    return [file for file in files if file not in queries]


def leave_out(folder: Path, read: Sequence[Path], others: Sequence[Path]) -> None:
    """Refuse a folder of which many documents would go unread. Images and the like may."""
    lost = [file for file in others if ending(file) in _DOCUMENTS]
    if len(lost) > MOST_LOST * (len(read) + len(lost)):
        raise RadiError(
            f"{folder}: {len(lost):,} of its documents, such as {lost[0].name}, are in no corpus "
            "format; save them as .txt, move them away, or name the other files as a list"
        )
    _notice_once(
        f"{folder}: left out {len(others):,} file(s) in no corpus format, such as {others[0].name}."
    )


def _files_at(path: str) -> list[Path]:
    root = existing_corpus(path)
    if not root.is_dir():
        return [root]
    if root.resolve() == SAMPLE.resolve():
        return [root / "corpus.txt"]
    files = [
        file
        for file in files_below(root)
        if file.name.lower().partition(".")[0] not in _DOCUMENTATION
    ]
    readable = [file for file in files if ending(file) in _ENDINGS]
    others = [file for file in files if ending(file) not in _ENDINGS]
    if readable and others:
        leave_out(root, readable, others)
    return readable


def _from_lines(file: Path) -> Iterator[tuple[int, Passage]]:
    name = file.name
    for number, line in enumerate(read_lines(file), 1):
        text = line.strip()
        if text:
            yield number, Passage(f"{name}:{number}", text, name)


def _passages(file: Path, texts: _Texts) -> Iterator[tuple[int, Passage]]:
    name, found, empty = file.name, False, 0
    for number, own_id, padded in texts:
        text = padded.strip()
        if text:
            found = True
            yield number, Passage(own_id or f"{name}:{number}", text, name)
        else:
            empty += 1
    if found and empty:
        warn(f"{file}: left out {empty:,} rows whose text is empty")


def _json_texts(file: Path) -> _Texts:
    unit, values = read_json_rows(file)
    for number, value in values:
        fields = value if isinstance(value, dict) else {"text": value}
        row = {column_key(key): cell for key, cell in fields.items()}
        text_key = first_present(_TEXT_COLUMNS, row)
        if text_key is None or not isinstance(row[text_key], str | None):
            raise RadiError(f'{file}, {unit} {number}: expected a string in "text" or "contents"')
        if number == 1:
            _refuse_two_texts(row, f"{file}, {unit} {number}")
        own_id = row.get(first_present(ID_COLUMNS, row) or "id")
        yield number, "" if own_id is None else str(own_id), row[text_key] or ""


def _table_texts(file: Path) -> _Texts:
    header = find_header(file, lambda keys: bool(first_present(_TEXT_COLUMNS, keys)))
    line, delimiter, keys = header or _implied_header(file)
    text_keys = [name for name in _TEXT_COLUMNS if name in keys]
    id_key = first_present(ID_COLUMNS, keys)
    text_at, id_at = keys.index(text_keys[0]), keys.index(id_key) if id_key else -1
    # Without a header, a shorter row may mean a stray tab in the first.
    fewest = max(text_at, id_at) + 1 if line else len(keys)
    advice = "" if line else ", as in the first line; remove a stray tab, or add a header"
    for number, cells in read_cells(file, delimiter, after=line):
        if len(cells) < fewest:
            raise RadiError(
                f"{file}, line {number}: expected the columns {', '.join(keys)}{advice}"
            )
        if len(cells) != len(keys) or not keys[-1]:
            check_width(cells, keys, file, number)
        if len(text_keys) > 1:
            _refuse_two_texts(dict(zip(keys, cells, strict=False)), f"{file}, line {number}")
        own_id = cells[id_at].strip() if id_key else ""
        if own_id.lower() != id_key:  # Where files were joined, the header comes again.
            yield number, own_id, cells[text_at]


def _refuse_two_texts(row: dict[str, Any], location: str) -> None:
    """One may hold the other, as Pyserini's `contents` does with a title before the `text`."""
    texts = [(name, row[name].strip()) for name in _TEXT_COLUMNS if isinstance(row.get(name), str)]
    for (name, text), (other, rival) in pairwise(texts):
        if rival not in text and not (text and text in rival):
            raise AmbiguousColumnsError(
                f"{location}: {name} and {other} could each be the passage; rename one"
            )


def _implied_header(file: Path) -> Header:
    table = [cells for _, cells in islice(read_cells(file, "\t"), _ROWS_TO_JUDGE)]
    if not table:
        return Header(0, "\t", ["text"])
    keys = _columns_by_position(table, file) if ending(file) == ".tsv" else None
    if keys is None:
        raise NoTextError(f"{file} has no header with a column named text; add one")
    return Header(0, "\t", keys)


def _columns_by_position(table: Sequence[list[str]], file: Path) -> list[str] | None:
    """Without a header, a TSV file has DPR's columns, or the text alone."""
    first = [cell.strip() for cell in table[0]]
    width = max(at for at, cell in enumerate(first, 1) if cell)
    if width == 1:
        has_ids = all(_ID_BEFORE_A_SEPARATOR.match("\t".join(cells)) for cells in table)
        return None if has_ids else ["text"]
    if width > 3 or _is_prose(first[0]):
        return None
    second = [cells[1] for cells in table if len(cells) > 1]
    third = [cells[2] for cells in table if len(cells) > 2]
    has_titles = width == 3 or all(len(cells) == 3 for cells in table)
    if has_titles and sum(map(len, third)) > sum(map(len, second)):
        raise RadiError(
            f"{file}: its columns are ambiguous, as the third is longer than the second, "
            "where DPR has the text; add a header, such as id, title and text"
        )
    if not any(map(_is_prose, second)):
        return None
    if not has_titles:
        return ["id", "text"]
    _notice_once(f"{file}: the third column is taken for titles, which are not used.")
    return ["id", "text", "title"]


def _is_prose(cell: str) -> bool:
    return len(cell.split()) > 1 or UNSPACED.search(cell) is not None
