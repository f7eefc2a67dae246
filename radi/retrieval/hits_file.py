"""`retrieval.kind=file`: the hits of any retriever, from a TREC run or from rows with `ctxs`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from radi.config.retrieval import RetrievalConfig
from radi.data.cells import (
    PASSAGE_COLUMNS,
    as_list,
    as_literal,
    first_present,
    id_of,
    parse_concepts,
)
from radi.data.documents import titled
from radi.data.files import MAX_DATA_SET, fields_of
from radi.data.pairs import SOURCE_COLUMNS
from radi.data.records import MOST_LOST, Passage
from radi.data.rows import Row, is_plain_text, rows
from radi.errors import RadiError
from radi.progress import track
from radi.retrieval.base import Query, Ranking, Retriever
from radi.retrieval.corpora import file_corpus
from radi.retrieval.index import Index
from radi.retrieval.trec import read_run, token
from radi.runs.fingerprint import fingerprint
from radi.text.words import source_key

_QUERY_COLUMNS = (*SOURCE_COLUMNS, "query")

Hits = dict[tuple[str, str], list[Passage]]
"""By a query's "id", its "text", or its "concepts" in alphabetical order."""


class HitsFile(Retriever):
    def __init__(self, indexes: Sequence[Index], config: RetrievalConfig) -> None:
        super().__init__(indexes)
        self._config = config

    def hits(self, query: Query, count: int) -> Sequence[Passage]:
        text = source_key(query.text)
        found = self._hits.get(("text", text), self._hits.get(("concepts", _sorted(query.text))))
        if found is None:
            found = self._by_sorted_text.get(text, self._hits.get(("id", query.id), []))
        return found[:count]

    def rank(self, queries: Sequence[Query], depth: int) -> list[Ranking]:
        """A retriever may find nothing for a few queries. More than that means a wrong file."""
        rankings = super().rank(queries, depth)
        lacking = [q for q, hits in zip(queries, rankings, strict=True) if not len(hits.scores)]
        if len(lacking) > MOST_LOST * len(queries):
            raise RadiError(
                f"{', '.join(self._config.hits)}: has no hits for {len(lacking):,} of "
                f"{len(queries):,} queries, such as {lacking[0].id}, {lacking[0].text[:60]!r}; "
                "search for those that 'radi queries' writes, or give the passages with the input"
            )
        return rankings

    @cached_property
    def _hits(self) -> Hits:
        files = hits_files(self._config)
        runs = {file: read_run(file) for file in files if _is_a_run(file)}
        hits = self._with_texts(runs) if runs else {}
        for file in (file for file in files if file not in runs):
            table = rows(file, PASSAGE_COLUMNS, limit=MAX_DATA_SET) or ()
            for row in track(table, f"Reading {file.name}"):
                fields = _fields(row)
                hits |= dict.fromkeys(_keys(fields), _passages(fields, file.name, row.location))
        return hits

    @cached_property
    def _by_sorted_text(self) -> dict[str, list[Passage]]:
        """A row's `question` may be concepts in any order, while a query has them sorted."""
        return {_sorted(key): hits for (kind, key), hits in self._hits.items() if kind == "text"}

    def _with_texts(self, runs: dict[Path, dict[str, list[tuple[str, float]]]]) -> Hits:
        """One pass over the corpus, which keeps only the passages that were hit."""
        wanted = {name for run in runs.values() for own in run.values() for name, _ in own}
        corpus = file_corpus(self._config.corpus, self._config.chunk_characters)
        found: dict[str, Passage] = {}
        for passage in track(corpus.read(), "Reading passages"):
            name = token(passage.id)
            if name in wanted and found.setdefault(name, passage).text != passage.text:
                raise RadiError(
                    f"{passage.source}: two passages of the corpus have the id {name}; "
                    "give each its own"
                )
        hits: Hits = {}
        for file, run in runs.items():
            for query, own in run.items():
                unknown = [name for name, _ in own if name not in found]
                if unknown:
                    raise RadiError(
                        f"{file}: query {query} hits {unknown[0]}, which is no id in "
                        "retrieval.corpus; name the corpus that was searched"
                    )
                passages = [replace(found[name], score=score) for name, score in own]
                if hits.setdefault(("id", query), passages) != passages:
                    raise RadiError(f"{file}: query {query} has other hits in an earlier file")
        return hits


def hits_files(config: RetrievalConfig) -> list[Path]:
    """After refusing settings under which they cannot be read."""
    if not config.hits:
        raise RadiError("retrieval.kind=file needs a file of hits; set retrieval.hits=PATH")
    files = [Path(path).expanduser() for path in config.hits]
    for file in files:
        if _is_a_run(file) and not config.corpus:
            raise RadiError(f"{file}: a TREC run has no texts; name them with retrieval.corpus")
    return files


def _is_a_run(file: Path) -> bool:
    return is_plain_text(file) or rows(file, PASSAGE_COLUMNS) is None


def _fields(row: Row) -> dict[str, Any]:
    if not row.printed:
        return fields_of(row.value)
    fields: dict[str, Any] = {name: as_list(cell) for name, cell in row.fields.items()}
    printed = [name for name in PASSAGE_COLUMNS if isinstance(fields.get(name), str)]
    return fields | {name: as_literal(fields[name]) for name in printed}


def _keys(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """By its text where it has one, since a file of hits often numbers its rows anew."""
    column = next((name for name in _QUERY_COLUMNS if row.get(name)), None)
    if column is None:
        yield "id", token(id_of(row))
        others = (value for name, value in row.items() if name not in PASSAGE_COLUMNS)
        yield from (("text", source_key(value)) for value in others if isinstance(value, str))
    elif isinstance(row[column], list):
        yield "concepts", _sorted(" ".join(map(str, row[column])))
    elif column.startswith(("concept", "keyword")):
        yield "concepts", _sorted(str(row[column]))
    elif row.get("instruction") in (None, row[column]):
        yield "text", source_key(str(row[column]))
    else:
        yield "text", source_key(f"{row['instruction']} {row[column]}")


def _sorted(concepts: str) -> str:
    return " ".join(sorted(parse_concepts(concepts)))


def _passages(row: dict[str, Any], source: str, place: str) -> list[Passage]:
    entries = row.get(first_present(PASSAGE_COLUMNS, row) or "")
    if not isinstance(entries, list):
        raise RadiError(f'{place}: expected a list of hits under "ctxs" or "passages"; add one')
    passages = []
    for rank, entry in enumerate(entries, 1):
        fields = fields_of(entry) or {"text": entry}
        text = titled(fields.get("title"), fields.get("text", fields.get("contents")))
        try:
            score = float(fields.get("score", len(entries) + 1 - rank))  # DPR writes it as text.
        except (TypeError, ValueError):
            score = math.nan
        if text is None or not math.isfinite(score):
            raise RadiError(f'{place}, hit {rank}: expected a "text", and any "score" as a number')
        name = str(fields.get("id", fields.get("docid", fingerprint(text))))
        if text:
            passages.append(Passage(name, text, source, score))
    return passages
