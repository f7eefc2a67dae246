"""Lucene's BM25, through Pyserini's indexer, analyser and query builder."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.console import notice
from radi.data.records import Passage
from radi.errors import RadiError, first_line, import_extra
from radi.progress import Progress, track
from radi.retrieval.base import Ranking, Retriever
from radi.retrieval.bm25 import K1, B
from radi.retrieval.index import Index, Plan
from radi.retrieval.store import PassageStore, read_segment
from radi.runs.atomic import atomic_folder

LUCENE = "lucene"
PARTS = "lucene-parts"

_DOCUMENTS_AT_ONCE = 8192
_MOST_HITS = 2**31 - 1
_OLDEST_JAVA = 21
_MOST_QUERY_TERMS = 1 << 20
_REMEDY = (
    f"install Java {_OLDEST_JAVA} (conda install -c conda-forge openjdk={_OLDEST_JAVA}) and point "
    "JAVA_HOME at it, or use the kind bm25, which needs no Java"
)


def _write_index(folder: Path) -> None:
    """Index each stored segment, then join the parts in order into one Pyserini index."""
    if not (folder / LUCENE).exists():
        store = PassageStore([folder])
        parts = [folder / PARTS / segment.stem for segment in store.files]
        with _java_errors(folder), Progress("Indexing passages", len(store)) as progress:
            for segment, part in zip(store.files, parts, strict=True):
                if part.exists():
                    progress.update(len(read_segment(segment)))
                    continue
                with atomic_folder(part) as partial:
                    _write_part(segment, partial, progress)
            with atomic_folder(folder / LUCENE) as partial:
                _join(parts, partial)
    shutil.rmtree(folder / PARTS, ignore_errors=True)


class Lucene(Retriever):
    """Searches several indexes as one. Only the first may be one that Pyserini built."""

    version = "anserini-default-english"

    def __init__(self, indexes: Sequence[Index], config: RetrievalConfig | None = None) -> None:
        super().__init__(indexes)
        self._foreign = indexes[0].folder if indexes[0].foreign else None
        self._paths = [i.folder if i.foreign else i.folder / LUCENE for i in indexes]

    @classmethod
    def check(cls) -> None:
        check_pyserini()

    @classmethod
    def build(cls, folder: Path, plan: Plan, devices: int | None) -> None:
        _write_index(folder)

    def search(self, queries: Sequence[str], depth: int) -> list[Ranking]:
        analyser = java_class("io.anserini.analysis.DefaultEnglishAnalyzer").newDefaultInstance()
        builder = java_class("io.anserini.search.query.BagOfWordsQueryGenerator")()
        rankings = []
        with _java_errors(self._paths[0]):
            for query in track(queries, "Searching"):
                bag_of_words = builder.buildQuery("contents", analyser, query)
                hits = self._searcher.search(bag_of_words, min(depth, _MOST_HITS)).scoreDocs
                positions = np.array([hit.doc for hit in hits], np.int64)
                rankings.append(Ranking(positions, np.array([h.score for h in hits], np.float32)))
        return rankings

    def passages(self, positions: Sequence[int]) -> list[Passage]:
        if not self._foreign:
            return self.store.passages(positions)
        with _java_errors(self._foreign):
            count, fields = self._readers[0].maxDoc(), self._readers[0].storedFields()
            own = iter(self.store.passages([at - count for at in positions if at >= count]))
            return [
                _stored_passage(fields.document(at), self._foreign) if at < count else next(own)
                for at in map(int, positions)
            ]

    @cached_property
    def _readers(self) -> list[Any]:
        reader = java_class("org.apache.lucene.index.DirectoryReader")
        return [reader.open(_directory(path)) for path in self._paths]

    @cached_property
    def _searcher(self) -> Any:
        # Left to itself, Pyjnius picks the wrong constructors.
        reader = "Lorg/apache/lucene/index/IndexReader;"
        together = java_class("org.apache.lucene.index.MultiReader")(
            self._readers, False, signature=f"([{reader}Z)V"
        )
        searcher = java_class("org.apache.lucene.search.IndexSearcher")(
            together, signature=f"({reader})V"
        )
        bm25 = java_class("org.apache.lucene.search.similarities.BM25Similarity")
        searcher.setSimilarity(bm25(K1, B))
        return searcher


def _write_part(segment: Path, folder: Path, progress: Progress) -> None:
    # With one thread, Lucene's document numbers are the passages' positions.
    indexer = java_class("io.anserini.index.SimpleIndexer")(str(folder.absolute()), False, 1)
    passages = read_segment(segment)
    try:
        for start in range(0, len(passages), _DOCUMENTS_AT_ONCE):
            rows = passages.slice(start, _DOCUMENTS_AT_ONCE)
            pairs = zip(rows["id"].to_pylist(), rows["text"].to_pylist(), strict=True)
            # The full stop is no term, but keeps Anserini from skipping a passage as blank.
            documents = [json.dumps({"id": name, "contents": f"{text} ."}) for name, text in pairs]
            if indexer.addRawDocuments(documents) != len(documents):
                raise RadiError(f"Lucene refused a passage near {rows['id'][0].as_py()[:80]}")
            progress.update(len(documents))
    finally:
        indexer.close()


def _join(parts: Sequence[Path], folder: Path) -> None:
    if len(parts) > 1:
        notice(f"Merging {len(parts)} Lucene segments.")
    settings = java_class("org.apache.lucene.index.IndexWriterConfig")()
    settings.setMergePolicy(java_class("org.apache.lucene.index.LogDocMergePolicy")())  # In order.
    writer = java_class("org.apache.lucene.index.IndexWriter")(_directory(folder), settings)
    try:
        writer.addIndexes(*map(_directory, parts))
        writer.forceMerge(1)
    finally:
        writer.close()


def _directory(path: Path) -> Any:
    # Java keeps the working directory that it started in.
    java_path = java_class("java.io.File")(str(path.absolute())).toPath()
    return java_class("org.apache.lucene.store.FSDirectory").open(java_path)


def _stored_passage(document: Any, index: Path) -> Passage:
    text = document.get("contents") or document.get("raw")
    if not text:
        raise RadiError(f"{index} stores no passage text; build it with Pyserini's --storeRaw")
    if text.lstrip().startswith("{"):
        try:
            fields = json.loads(text)
            text = str(fields.get("contents") or fields.get("text") or text)
        except ValueError:
            pass  # Plain text that happens to start with a brace.
    return Passage(document.get("id") or "", text.strip(), index.absolute().name)


@contextmanager
def _java_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error).__name__ != "JavaException":
            raise
        raise RadiError(
            f"{path}: Lucene failed ({first_line(error)}); check the disk, or build it again"
        ) from error


def check_pyserini() -> str:
    """The home of a Java that is new enough. Pyserini is found, but not yet started."""
    if sys.version_info < (3, 11):
        raise RadiError("Pyserini needs Python 3.11 or later; use that, or the kind bm25")
    if not importlib.util.find_spec("pyserini"):
        import_extra("pyserini", "lucene")
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(str(Path(home) / "bin" / "java") if home else "java")
    if not java:
        raise RadiError(f"lucene needs Java, and {home or 'PATH'} has none; {_REMEDY}")
    return _home_of(java)


@cache
def java_class(name: str) -> Any:
    return _start().autoclass(name)


@cache
def _home_of(java: str) -> str:
    command = [java, "-XshowSettings:properties", "-version"]
    report = subprocess.run(command, capture_output=True, text=True, errors="replace").stderr
    version = re.search(r"java\.specification\.version = (?:1\.)?(\d+)", report)
    home = re.search(r"java\.home = (.+)", report)
    if not (version and home):
        raise RadiError(f"lucene needs Java, and {java} does not start; {_REMEDY}")
    if int(version[1]) < _OLDEST_JAVA:
        raise RadiError(f"lucene needs a newer Java than {java}, version {version[1]}; {_REMEDY}")
    return home[1].strip()


@cache
def _start() -> Any:
    """Import `pyserini.pyclass` alone: `pyserini.search.lucene` demands an OpenAI key."""
    os.environ["JAVA_HOME"] = check_pyserini()
    options = import_extra("jnius_config", "lucene")
    if not options.vm_running:
        options.add_options("-Xrs")  # Ctrl-C and a scheduler's signals must reach Python.
    try:
        pyclass = importlib.import_module("pyserini.pyclass")
    except Exception as error:  # Pyjnius raises plain exceptions.
        raise RadiError(f"Pyserini does not start ({first_line(error)}); {_REMEDY}") from error
    # Anserini logs to stdout, which is for results.
    silent = pyclass.autoclass("org.apache.logging.log4j.Level").OFF
    pyclass.autoclass("org.apache.logging.log4j.core.config.Configurator").setAllLevels("", silent)
    warnings_only = pyclass.autoclass("java.util.logging.Level").WARNING
    pyclass.autoclass("java.util.logging.Logger").getLogger("").setLevel(warnings_only)
    pyclass.autoclass("org.apache.lucene.search.IndexSearcher").setMaxClauseCount(_MOST_QUERY_TERMS)
    return pyclass
