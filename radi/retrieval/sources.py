"""From a config to the indexes that it searches, and the retriever over them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from radi.config.retrieval import DENSE_KINDS, RetrievalConfig
from radi.errors import RadiError
from radi.registry import RETRIEVERS
from radi.retrieval.analyser import FIRST_ANALYSER
from radi.retrieval.base import Retriever
from radi.retrieval.corpora import Corpus, file_corpus, train_corpus
from radi.retrieval.dense.towers import Towers, find_towers
from radi.retrieval.index import Index, read_index
from radi.retrieval.indexer import build_index, plan_index
from radi.runs.cache import cache_folder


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
        self._config, self._kind = config, RETRIEVERS[config.kind]
        self._given = given_index(config)
        self._kind.check()
        self.towers = _towers(config, self._given) if config.kind in DENSE_KINDS else None
        self._corpora: list[Corpus] = []
        if self._kind.has_own_passages():
            return
        if documents:
            self._corpora.append(documents)
        if config.corpus and not self._given:
            self._corpora.append(file_corpus(config.corpus, config.chunk_characters))
        if train_sentences:
            self._corpora.append(train_corpus(train_sentences))

    @property
    def empty(self) -> bool:
        return not (self._kind.has_own_passages() or self._given or self._corpora)

    @cached_property
    def identity(self) -> list[object] | None:
        """All that decides the hits; None where they are not places in an index, or may change."""
        name = self._config.kind
        if self._kind.has_own_passages() or not (name in RETRIEVERS.built_in or self._kind.version):
            return None
        options = self._config.options.get(name, {})
        return [name, *(index.plan.identity for index in self._indexes), *sorted(options.items())]

    @cached_property
    def retriever(self) -> Retriever:
        # An index records where its encoders lay, and they may have moved.
        indexes = [replace(i, plan=replace(i.plan, towers=self.towers)) for i in self._indexes]
        return self._kind(indexes, self._config)

    @cached_property
    def _indexes(self) -> list[Index]:
        """It builds whichever the cache lacks: one for each corpus and each part of a retriever."""
        indexes = [self._given] if self._given else []
        for kind in self._kind.parts or [self._config.kind]:
            for corpus in self._corpora:
                plan = plan_index(kind, corpus, self.towers, self._config.memory_gb)
                folder = cache_folder("indexes", plan.cache_name)
                indexes.append(build_index(plan, corpus, folder, self._config.devices))
        return indexes


def _towers(config: RetrievalConfig, given: Index | None) -> Towers:
    """The encoders, which must give the vectors that a given index holds."""
    if not (given and given.plan.towers):
        return find_towers(config)
    try:
        towers = find_towers(config, given.plan.towers)
    except RadiError as error:
        if config.encoder:
            raise
        raise RadiError(
            f"the index {given.folder} needs its encoder, which retrieval.encoder (--encoder) "
            f"can name: {error}"
        ) from error
    for used, built in zip(towers, given.plan.towers, strict=True):
        if used.identity != built.identity:
            raise RadiError(
                f"the index {given.folder} was built with {built.name} ({built.pooling} pooling), "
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
