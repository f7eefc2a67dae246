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
from radi.data import delimited
from radi.data.cells import column_key, first_present
from radi.data.files import JSON, NOT_TEXT, ending, is_json, read_json_rows
from radi.data.records import MOST_LOST, Passage
from radi.errors import AmbiguousColumnsError, RadiError
from radi.reading import read_lines
from radi.runs.cache import cache_folder
from radi.text.words import UNSPACED

OPEN_NAME = "open"
_ENDINGS = ("", ".txt", ".text", *delimited.DELIMITED, *JSON)
_DOCUMENTS = (*NOT_TEXT, ".md", ".markdown", ".rst", ".html", ".htm", ".doc", ".odt", ".rtf")
_DOCUMENTATION = ("readme", "license", "licence")
_TEXT_COLUMNS = ("text", "contents", "content", "passage", "sentence", "caption", "body")
_ID_COLUMNS = ("id", "_id", "docid", "doc_id", "pid")
_BEIR_CORPUS, _BEIR_QUERIES = re.compile(r"(corpus|collection)\."), re.compile(r"(queries|qrels)\.")
_ID_BEFORE_A_SEPARATOR = re.compile(r"[\w-]*\d[,;|\t](?![ \d])")
_ROWS_TO_JUDGE = 200
_notice_once = cache(notice)

Numbered = Iterator[tuple[int, Passage]]
_Rows = Iterator[tuple[int, str, str]]  # Number, id (or nothing) and text.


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


def read_numbered_passages(file: Path) -> Numbered:
    """Stream (line number from 1, passage). Rows without any text are no passages."""
    if ending(file) in NOT_TEXT:
        raise RadiError(f"{file} is not a corpus format; save it as .txt, .tsv or .jsonl")
    if is_json(file):
        return _passages(file, _json_rows(file))
    if ending(file) in delimited.DELIMITED:
        return _passages(file, _table_rows(file))
    return _from_text(file)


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
    asking = [
        file
        for file in files
        if (_BEIR_QUERIES.match(file.name) and file.parent in homes)
        or (file.parent.name in ("qrels", "queries") and file.parent.parent in homes)
    ]
    if asking:
        _notice_once(f"{folder}: left out {len(asking)} file(s) of queries or their judgements.")
    return [file for file in files if file not in asking]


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
    if readable and (others := sorted(set(files) - set(readable))):
        leave_out(root, readable, others)
    return readable


def _from_text(file: Path) -> Numbered:
    name = file.name
    for number, line in enumerate(read_lines(file), 1):
        if text := line.strip():
            yield number, Passage(f"{name}:{number}", text, name)


def _passages(file: Path, rows: _Rows) -> Numbered:
    name, found, empty = file.name, False, 0
    for number, own_id, text in rows:
        if text := text.strip():
            found = True
            yield number, Passage(own_id or f"{name}:{number}", text, name)
        else:
            empty += 1
    if found and empty:
        warn(f"{file}: left out {empty:,} rows whose text is empty")


def _table_rows(file: Path) -> _Rows:
    header = delimited.find_header(file, lambda keys: bool(first_present(_TEXT_COLUMNS, keys)))
    line, delimiter, keys = header or (0, "\t", _columns_by_position(file))
    text_key, id_key = first_present(_TEXT_COLUMNS, keys), first_present(_ID_COLUMNS, keys)
    if text_key is None:
        return
    text_at, id_at = keys.index(text_key), keys.index(id_key) if id_key else -1
    rivals = len({*keys} & {*_TEXT_COLUMNS}) > 1
    for number, cells in delimited.read_cells(file, delimiter, after=line):
        if len(cells) != len(keys) or not keys[-1]:
            delimited.check_width(cells, keys, file, number)
            # Without a header, a shorter row may mean a stray tab in the first.
            if len(cells) <= max(text_at, id_at) or (not header and len(cells) < len(keys)):
                problem = f"{file}, line {number}: expected the columns {', '.join(keys)}"
                if not header:
                    problem += ", as in the first line; remove a stray tab, or add a header"
                raise RadiError(problem)
        if rivals:
            _refuse_two_texts(dict(zip(keys, cells, strict=False)), f"{file}, line {number}")
        own_id = cells[id_at].strip() if id_key else ""
        if own_id.lower() != id_key:  # Where files were joined, the header comes again.
            yield number, own_id, cells[text_at]


def _refuse_two_texts(row: dict[str, Any], place: str) -> None:
    """One may hold the other, as Pyserini's `contents` does with a title before the `text`."""
    texts = [(n, row[n].strip()) for n in _TEXT_COLUMNS if isinstance(row.get(n), str)]
    for (name, text), (other, rival) in pairwise(texts):
        if rival not in text and not (text and text in rival):
            raise AmbiguousColumnsError(
                f"{place}: {name} and {other} could each be the passage; rename one"
            )


def _columns_by_position(file: Path) -> list[str]:
    """Without a header, a TSV file has DPR's columns, or the text alone."""
    rows = [cells for _, cells in islice(delimited.read_cells(file, "\t"), _ROWS_TO_JUDGE)]
    if not rows:
        return []
    first = [cell.strip() for cell in rows[0]]
    width = max(at for at, cell in enumerate(first, 1) if cell)
    has_ids = all(_ID_BEFORE_A_SEPARATOR.match("\t".join(row)) for row in rows)
    if ending(file) == ".tsv" and width == 1 and not has_ids:
        return ["text"]
    if ending(file) == ".tsv" and 1 < width <= 3 and not _is_prose(first[0]):
        second, third = ([cell for row in rows for cell in row[at : at + 1]] for at in (1, 2))
        titled = width == 3 or (len(first) == 3 and all(len(row) == 3 for row in rows))
        if titled and sum(map(len, third)) > sum(map(len, second)):
            raise RadiError(
                f"{file}: its columns are ambiguous, as the third is longer than the second, "
                "where DPR has the text; add a header, such as id, title and text"
            )
        if any(map(_is_prose, second)):
            if titled:
                _notice_once(f"{file}: the third column is taken for titles, which are not used.")
            return ["id", "text", "title"][: 2 + titled]
    raise RadiError(f"{file} has no header with a column named text; add one")


def _is_prose(cell: str) -> bool:
    return len(cell.split()) > 1 or UNSPACED.search(cell) is not None


def _json_rows(file: Path) -> _Rows:
    unit, rows = read_json_rows(file)
    for number, value in rows:
        row = value if isinstance(value, dict) else {"text": value}
        row = {column_key(key): cell for key, cell in row.items()}
        text_key = first_present(_TEXT_COLUMNS, row)
        if text_key is None or not isinstance(row[text_key], str | None):
            raise RadiError(f'{file}, {unit} {number}: expected a string in "text" or "contents"')
        if number == 1:
            _refuse_two_texts(row, f"{file}, {unit} {number}")
        own_id = row.get(first_present(_ID_COLUMNS, row) or "id")
        yield number, "" if own_id is None else str(own_id), row[text_key] or ""
