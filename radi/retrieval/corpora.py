"""A corpus as an index sees it: a stream of passages with a fingerprint."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from radi.data.corpus import corpus_files, read_passages
from radi.data.documents import CHUNKER, chunked, document_files, read_documents
from radi.data.records import Passage
from radi.runs.checksums import remembered_fingerprint
from radi.runs.fingerprint import fingerprint

TRAIN_SOURCE = "train"


class Corpus(NamedTuple):
    """`fingerprint` covers the contents alone; ids and sources also depend on `names`."""

    fingerprint: str
    names: list[str]
    read: Callable[[], Iterator[Passage]]


def file_corpus(paths: Sequence[str], chunk_characters: int | None = None) -> Corpus:
    if chunk_characters:
        return document_corpus(paths, chunk_characters)
    files = corpus_files(paths)
    return Corpus(
        fingerprint([remembered_fingerprint(file) for file in files]),
        [file.name for file in files],
        lambda: (passage for file in files for passage in read_passages(file)),
    )


def document_corpus(paths: Sequence[str], characters: int | None) -> Corpus:
    """Files of documents, which stay whole unless `characters` is given."""
    files = document_files(paths)

    def read() -> Iterator[Passage]:
        for file, name in files.items():
            yield from chunked(read_documents(file, name), characters)

    contents = [remembered_fingerprint(file) for file in files]
    return Corpus(fingerprint(CHUNKER, characters, contents), list(files.values()), read)


def own_corpus(documents: Sequence[Passage], characters: int | None) -> Corpus:
    """The documents that came with a data set's questions."""
    contents = [(document.id, fingerprint(document.text)) for document in documents]
    return Corpus(
        fingerprint(CHUNKER, characters, contents),
        list(dict.fromkeys(document.source for document in documents)),
        lambda: chunked(documents, characters),
    )


def train_corpus(sentences: Sequence[str]) -> Corpus:
    def read() -> Iterator[Passage]:
        for number, sentence in enumerate(dict.fromkeys(sentences), 1):
            yield Passage(f"{TRAIN_SOURCE}:{number}", sentence, TRAIN_SOURCE)

    return Corpus(fingerprint(list(sentences)), [TRAIN_SOURCE], read)
