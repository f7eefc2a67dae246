"""TREC's run format, and the files of queries that go with it."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from radi.data.delimited import DELIMITED
from radi.data.files import ending
from radi.data.records import Passage
from radi.errors import RadiError
from radi.reading import read_lines
from radi.retrieval.base import Query


def token(name: str) -> str:
    """An id as a run has it, whose columns are parted by spaces."""
    return re.sub(r"\s", lambda space: quote(space[0]), name)


def read_queries(path: Path) -> list[Query]:
    """A line is an id, a tab and a query; or the query alone, whose id is its line's number."""
    lines = {number: line for number, line in enumerate(read_lines(path), 1) if line.strip()}
    if not lines:
        raise RadiError(f"{path} has no queries; put one on each line")
    if not any("\t" in line.strip() for line in lines.values()):
        if ending(path) in DELIMITED:
            _refuse_columns(path, lines)
        return [Query(str(number), line.strip()) for number, line in lines.items()]
    queries: dict[str, Query] = {}
    for number, line in lines.items():
        # A query may begin with a quotation mark; an id does only if a spreadsheet quoted it.
        if line.startswith('"'):
            (cells,) = csv.reader([line.strip()], delimiter="\t")
        else:
            cells = line.strip().split("\t")
        if len(cells) != 2 or not all(map(str.strip, cells)):
            raise RadiError(f"{path}, line {number}: expected an id, a tab and a query; mend it")
        name, text = map(str.strip, cells)
        query = Query(token(name), text)
        if queries.setdefault(query.id, query) != query:
            raise RadiError(
                f"{path}, line {number}: the id {name} has another query above; mend it"
            )
    return list(queries.values())


def _refuse_columns(path: Path, lines: dict[int, str]) -> None:
    """In a table, "1,dog" may be an id and a query, or one query. A guess would go unnoticed."""
    unquoted = {number: re.sub(r'"[^"]*"', "", line) for number, line in lines.items()}
    for delimiter in ",;|":
        parted = [number for number, line in unquoted.items() if delimiter in line]
        if len(parted) > len(lines) / 2:
            raise RadiError(
                f"{path}, line {parted[0]}: has columns parted by '{delimiter}'; put a tab between "
                "the id and the query, or name the file .txt if each line is one query"
            )


def run_lines(query: Query, hits: Sequence[Passage], system: str) -> Iterator[str]:
    """trec_eval sorts by score, so a plugin's hits in another order score by their rank."""
    descending = all(first.score >= second.score for first, second in pairwise(hits))
    for rank, hit in enumerate(hits, 1):
        score = hit.score if descending else len(hits) + 1 - rank
        yield f"{query.id} Q0 {token(hit.id)} {rank} {score:.8g} {system}"


def read_run(path: Path) -> dict[str, list[tuple[str, float]]]:
    """Each query's passage ids and scores, best first. Equal scores are in rank order."""
    rows: dict[str, list[tuple[float, int, str]]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            query, _, passage, rank, score, _ = line.split()
            if not math.isfinite(float(score)):
                raise ValueError(score)
            rows.setdefault(query, []).append((-float(score), int(rank), passage))
        except ValueError:
            raise RadiError(
                f"{path}, line {number}: is no line of a TREC run; "
                "write the query's id, Q0, the passage's id, rank, score and a tag"
            ) from None
    return {query: [(one, -score) for score, _, one in sorted(own)] for query, own in rows.items()}
