"""From a config to the indexes that it searches, and the retriever over them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from radi.config.retrieval import DENSE_KINDS, RetrievalConfig
from radi.errors import RadiError
from radi.registry import RETRIEVERS
from radi.retrieval.analyser import FIRST_ANALYSER
from radi.retrieval.base import Retriever
from radi.retrieval.corpora import Corpus, file_corpus, train_corpus
from radi.retrieval.dense.towers import Towers, find_towers
from radi.retrieval.index import Index, Plan, read_index
from radi.retrieval.indexer import cached_index, plan_index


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
        self.config = config
        self._indexed = not RETRIEVERS[config.kind].has_own_passages()
        self.given = given_index(config)
        RETRIEVERS[config.kind].check()
        self.towers = self._find_towers() if config.kind in DENSE_KINDS else None
        self._corpora = [documents] if documents and self._indexed else []
        if config.corpus and self._indexed and not self.given:
            self._corpora.append(file_corpus(config.corpus, config.chunk_characters))
        if train_sentences and self._indexed:
            self._corpora.append(train_corpus(train_sentences))

    @property
    def empty(self) -> bool:
        return self._indexed and not (self.given or self._corpora)

    @cached_property
    def identity(self) -> list[object] | None:
        """All that decides the hits; None where they are not places in an index, or may change."""
        kind = self.config.kind
        if not (self._indexed and (kind in RETRIEVERS.built_in or RETRIEVERS[kind].version)):
            return None
        options = self.config.options.get(kind, {})
        indexes = [index.plan.identity for index in self._indexes]
        return [kind, *indexes, *sorted(options.items())]

    @cached_property
    def retriever(self) -> Retriever:
        return RETRIEVERS[self.config.kind].open(self)

    @cached_property
    def _indexes(self) -> list[Index]:
        """It builds whichever the cache lacks: one for each corpus and each part of a retriever."""
        indexes = [self.given] if self.given else []
        for kind in RETRIEVERS[self.config.kind].parts or [self.config.kind]:
            for corpus in self._corpora:
                indexes.append(cached_index(self._plan(kind, corpus), corpus, self.config.devices))
        return indexes

    def folders(self, kind: str) -> list[Path]:
        """The indexes that radi made. It builds whichever the cache lacks."""
        given = [self.given.folder] if self.given and not self.given.foreign else []
        return given + [
            cached_index(self._plan(kind, corpus), corpus, self.config.devices).folder
            for corpus in self._corpora
        ]

    def _plan(self, kind: str, corpus: Corpus) -> Plan:
        return plan_index(kind, corpus, self.towers, self.config.memory_gb)

    def _find_towers(self) -> Towers:
        if not (self.given and self.given.plan.towers):
            return find_towers(self.config)
        recorded, folder = self.given.plan.towers, self.given.folder
        try:
            towers = find_towers(self.config, recorded)
        except RadiError as error:
            if self.config.encoder:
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
    if not config.index or RETRIEVERS[config.kind].has_own_passages():
        return None
    index = read_index(Path(config.index).expanduser())
    plan, folder = index.plan, index.folder
    if config.kind not in (plan.kind, *RETRIEVERS[plan.kind].parts):
        raise RadiError(
            f"{folder} is a {plan.kind} index and cannot serve {config.kind}; "
            f"set retrieval.kind={plan.kind}, or build one with --kind {config.kind}"
        )
    if index.foreign:
        return index
    if plan.analyser not in (RETRIEVERS[plan.kind].version, FIRST_ANALYSER):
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
