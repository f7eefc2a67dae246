"""Retrieval corpora: text, tables and JSON Lines, streamed as passages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from radi.config.bundled import SAMPLE, SAMPLE_NAME
from radi.console import warn
from radi.data import tables
from radi.data.files import ending, read_lines
from radi.data.records import Passage
from radi.errors import RadiError

_ENDINGS = ("", ".txt", ".text", ".json", *tables.DELIMITED, *tables.JSON_LINES)
_NOT_TEXT = (".parquet", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".xlsx", ".pdf", ".docx")
_DOCUMENTATION = ("readme", "license", "licence")
_TEXT_COLUMNS = ("text", "contents", "content", "passage", "sentence", "caption", "body")
_ID_COLUMNS = ("id", "_id", "docid", "doc_id", "pid")

Numbered = Iterator[tuple[int, Passage]]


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
    if ending(file) in _NOT_TEXT:
        raise RadiError(f"{file} is not a corpus format; save it as .txt, .tsv or .jsonl")
    if ending(file) in tables.DELIMITED:
        return _from_table(file)
    return _from_json(file) if tables.looks_like_json(file) else _from_text(file)


def _files_at(path: str) -> list[Path]:
    place = SAMPLE / "corpus.txt" if path == SAMPLE_NAME else Path(path).expanduser()
    if not path or not place.exists():
        raise RadiError(f"the corpus {path} does not exist; check the path")
    if not place.is_dir():
        return [place]
    if place.resolve() == SAMPLE.resolve():
        return [place / "corpus.txt"]
    files = [
        file
        for file in sorted(place.rglob("*"))
        if not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(place).parts)
        and file.name.lower().partition(".")[0] not in _DOCUMENTATION
    ]
    readable = [file for file in files if ending(file) in _ENDINGS]
    if readable and (others := sorted(set(files) - set(readable))):
        warn(f"{len(others)} files in {path}, such as {others[0].name}, are not corpus files")
    return readable


def _from_text(file: Path) -> Numbered:
    name = file.name
    for number, line in enumerate(read_lines(file), 1):
        if text := line.strip():
            yield number, Passage(f"{name}:{number}", text, name)


def _from_table(file: Path) -> Numbered:
    header = tables.find_header(file, lambda keys: not set(keys).isdisjoint(_TEXT_COLUMNS))
    line, delimiter, keys = header or (0, "\t", _columns_by_position(file))
    if not keys:
        return
    text_at = keys.index(tables.first_present(_TEXT_COLUMNS, keys) or "")
    id_key = tables.first_present(_ID_COLUMNS, keys)
    id_at = keys.index(id_key) if id_key else None
    name, width = file.name, len(keys)
    needed = max(text_at, id_at or 0) + 1
    for number, cells in tables.read_cells(file, delimiter, after=line):
        if len(cells) != width:
            tables.check_width(cells, width, file, number)
            if len(cells) < needed:
                raise RadiError(f"{file}, line {number}: expected the columns {', '.join(keys)}")
        own_id = "" if id_at is None else cells[id_at].strip()
        text = cells[text_at].strip()
        if own_id == id_key and text == keys[text_at]:
            continue  # The header again, where two files were joined.
        if text:
            yield number, Passage(own_id or f"{name}:{number}", text, name)


def _columns_by_position(file: Path) -> list[str]:
    """Without a header, a TSV file has DPR's columns, or the text alone."""
    cells = next((cells for _, cells in tables.read_cells(file, "\t")), [])
    if not cells:
        return []
    if ending(file) == ".tsv":
        if len(cells) == 1:
            return ["text"]
        if len(cells) <= 3 and " " not in cells[0].strip() and " " in cells[1].strip():
            return ["id", "text", "title"]
    raise RadiError(f"{file} has no header with a column named text; add one")


def _from_json(file: Path) -> Numbered:
    name = file.name
    for place, row in tables.read_json_rows(file):
        number = int(place.split()[1])
        own_id, text = (None, row) if isinstance(row, str) else _id_and_text(row)
        if not isinstance(text, str):
            raise RadiError(f'{file}, {place}: expected an object with "text" or "contents"')
        if text := text.strip():
            yield (
                number,
                Passage(f"{name}:{number}" if own_id in (None, "") else str(own_id), text, name),
            )


def _id_and_text(row: Any) -> tuple[Any, Any]:
    if not isinstance(row, dict):
        return None, None
    row = {tables.column_key(key): value for key, value in row.items()}
    return row.get(tables.first_present(_ID_COLUMNS, row)), row.get(
        tables.first_present(_TEXT_COLUMNS, row)
    )
