"""From a config to the indexes that it searches, and the retriever over them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from radi.config.retrieval import DENSE_KINDS, RetrievalConfig
from radi.errors import RadiError
from radi.retrieval.base import Retriever
from radi.retrieval.bm25 import BM25
from radi.retrieval.corpora import Corpus, file_corpus, train_corpus
from radi.retrieval.dense.retriever import Dense
from radi.retrieval.dense.towers import Towers, find_towers
from radi.retrieval.hybrid import Hybrid
from radi.retrieval.index import Index, Plan, read_index
from radi.retrieval.indexer import (
    ANALYSERS,
    cached_index,
    check_requirements,
    plan_index,
)
from radi.retrieval.lucene import Lucene

_PARTS = {"hybrid": ("bm25", "dpr")}


class Sources:
    """A built index or a corpus, followed by the training sentences.

    Each has an index of its own, so other training sentences never mean indexing a corpus again.
    """

    def __init__(
        self,
        config: RetrievalConfig,
        train_sentences: Sequence[str] = (),
        documents: Corpus | None = None,
    ) -> None:
        self._config = config
        self._given = given_index(config)
        check_requirements(config.kind)
        self._towers = self._find_towers() if config.kind in DENSE_KINDS else None
        self._corpora = [documents] if documents else []
        if config.corpus and not self._given:
            self._corpora.append(file_corpus(config.corpus, config.chunk_characters))
        if train_sentences:
            self._corpora.append(train_corpus(train_sentences))

    @property
    def empty(self) -> bool:
        return not (self._given or self._corpora)

    @cached_property
    def identity(self) -> list[str]:
        """All that decides the hits."""
        kind = self._config.kind
        plans = [self._plan(kind, corpus) for corpus in self._corpora]
        given = [self._given.plan] if self._given else []
        return [kind, *(plan.identity for plan in given + plans)]

    @cached_property
    def retriever(self) -> Retriever:
        """Builds whichever indexes the cache lacks."""
        parts = [self._open(kind) for kind in _parts(self._config.kind)]
        return Hybrid(*parts) if len(parts) > 1 else parts[0]

    def _open(self, kind: str) -> Retriever:
        folders = [
            cached_index(self._plan(kind, corpus), corpus, self._config.devices).folder
            for corpus in self._corpora
        ]
        if self._given and self._given.foreign:
            return Lucene(folders, self._given.folder)
        if self._given:
            folders.insert(0, self._given.folder)
        if kind == "dpr" and self._towers:
            return Dense(folders, self._towers.query)
        return Lucene(folders) if kind == "lucene" else BM25(folders)

    def _plan(self, kind: str, corpus: Corpus) -> Plan:
        return plan_index(kind, corpus, self._towers, self._config.memory_gb)

    def _find_towers(self) -> Towers:
        if not (self._given and self._given.plan.towers):
            return find_towers(self._config)
        recorded, folder = self._given.plan.towers, self._given.folder
        try:
            towers = find_towers(self._config, recorded)
        except RadiError as error:
            if self._config.encoder:
                raise
            raise RadiError(
                f"the index {folder} needs its encoder, which retrieval.encoder (--encoder) "
                f"can name: {error}"
            ) from error
        for used, built in zip(towers, recorded, strict=True):
            if used.identity != built.identity:
                raise RadiError(
                    f"the index {folder} was built with {built.name} ({built.pooling} pooling), "
                    f"and {used.name} differs in its files, pooling, prefix or precision; "
                    "use that encoder, or build the index again"
                )
        return towers


def given_index(config: RetrievalConfig) -> Index | None:
    """The index that `retrieval.index` names, unless it contradicts the other keys."""
    if not config.index:
        return None
    index = read_index(Path(config.index).expanduser())
    plan, folder = index.plan, index.folder
    if config.kind not in (plan.kind, *_parts(plan.kind)):
        raise RadiError(
            f"{folder} is a {plan.kind} index and cannot serve {config.kind}; "
            f"set retrieval.kind={plan.kind}, or build one with --kind {config.kind}"
        )
    if index.foreign:
        return index
    if plan.analyser != ANALYSERS.get(plan.kind):
        raise RadiError(
            f"the index {folder} uses the analyser {plan.analyser}, which this radi lacks; "
            "upgrade radi, or build the index again"
        )
    characters = config.chunk_characters
    if config.corpus and file_corpus(config.corpus, characters).fingerprint != plan.corpus:
        raise RadiError(
            f"the index {folder} was built from another corpus than retrieval.corpus, "
            "or with another retrieval.chunk_characters; "
            "build it again, or pass retrieval.corpus=[] to use it as it is"
        )
    return index


def _parts(kind: str) -> tuple[str, ...]:
    return _PARTS.get(kind, (kind,))
