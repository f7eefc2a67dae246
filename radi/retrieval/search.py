"""Giving examples their passages: search, filter, and remember the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from radi.config.retrieval import RetrievalConfig
from radi.console import track
from radi.data.corpus import corpus_files
from radi.data.records import Example
from radi.errors import RadiError
from radi.retrieval.analyser import ANALYSER
from radi.retrieval.base import NO_HITS, Ranking, Retriever, with_passages
from radi.retrieval.bm25 import BM25
from radi.retrieval.corpora import Corpus, file_corpus, train_corpus
from radi.retrieval.hit_cache import Hits, cached
from radi.retrieval.index import cached_index
from radi.retrieval.leakage import LeakFilter

_FIRST_DEPTH = 32


class Retrieved(NamedTuple):
    """`removed` counts the hits in the top k that copied a guarded reference."""

    examples: list[Example]
    removed: int


def check_retrieval(config: RetrievalConfig) -> None:
    """Refuse, without any long work, settings that cannot retrieve."""
    if not _retrieves(config):
        return
    if config.corpus:
        corpus_files(config.corpus)
    elif not config.include_train:
        raise RadiError("nothing to retrieve from; set retrieval.corpus or retrieval.kind=none")


def corpus_fingerprint(config: RetrievalConfig) -> str:
    """A digest of the corpus's contents, wherever it lies; empty if there is none in use."""
    return file_corpus(config.corpus).fingerprint if _retrieves(config) and config.corpus else ""


class PassageSearch:
    """Retrieval under one config. `guarded` are the holdout and dev references."""

    def __init__(
        self, config: RetrievalConfig, train_sentences: Sequence[str], guarded: Sequence[str]
    ) -> None:
        self._config = config
        self._train_sentences = list(train_sentences) if config.include_train else []
        self._guarded = sorted(set(guarded)) if config.filter else []

    def attach(
        self, examples: Sequence[Example], *, extra: int = 0, training: bool = False
    ) -> Retrieved:
        """Give each example `top_k + extra` passages, or as many as match.

        A training example never gets a copy or near copy of one of its own references.
        """
        if not (_retrieves(self._config) and examples and self._corpora):
            return Retrieved([replace(example, passages=()) for example in examples], 0)
        queries = [" ".join(sorted(example.concepts)) or example.text for example in examples]
        own = [example.references if training else () for example in examples]
        count = self._config.top_k + extra
        key = (self._identity, queries, own, self._guarded, self._config.top_k, count)
        hits = cached(key, len(queries), lambda: self._filtered(queries, own, count))
        found = zip(examples, with_passages(self._retriever, hits.rankings), strict=True)
        return Retrieved([replace(e, passages=passages) for e, passages in found], hits.removed)

    def _filtered(self, queries: list[str], own: Sequence[Sequence[str]], count: int) -> Hits:
        leaks = LeakFilter(self._retriever, self._guarded)
        kept, removed = [NO_HITS] * len(queries), [0] * len(queries)
        short, depth = list(range(len(queries))), _FIRST_DEPTH
        while depth < count:
            depth *= 4
        while short:
            rankings = self._search([queries[at] for at in short], depth)
            leaks.prepare(rankings)
            found = dict(zip(short, rankings, strict=True))
            for at, ranking in track(found.items(), "Filtering hits"):
                kept[at] = leaks.keep(ranking, own[at], count)
                removed[at] = leaks.count_guarded(ranking, self._config.top_k)
            short = [at for at in short if len(kept[at].scores) < count]
            short = [at for at in short if len(found[at].scores) == depth]
            depth *= 4
        return Hits(kept, sum(removed))

    def _search(self, queries: list[str], depth: int) -> list[Ranking]:
        distinct = sorted(set(queries))
        hits = cached(
            (self._identity, distinct, depth),
            len(distinct),
            lambda: Hits(self._retriever.search(distinct, depth)),
        )
        ranking_of = dict(zip(distinct, hits.rankings, strict=True))
        return [ranking_of[query] for query in queries]

    @cached_property
    def _corpora(self) -> list[Corpus]:
        files = [file_corpus(self._config.corpus)] if self._config.corpus else []
        return files + ([train_corpus(self._train_sentences)] if self._train_sentences else [])

    @cached_property
    def _identity(self) -> object:
        return ANALYSER, [(corpus.fingerprint, corpus.names) for corpus in self._corpora]

    @cached_property
    def _retriever(self) -> Retriever:
        return BM25([cached_index(corpus) for corpus in self._corpora])


def _retrieves(config: RetrievalConfig) -> bool:
    return config.kind != "none" and config.top_k > 0
