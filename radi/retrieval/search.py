"""Giving examples their passages: search, filter, rerank, and remember the result."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from radi.config.retrieval import DENSE_KINDS, FILE, RetrievalConfig
from radi.console import warn
from radi.data.corpus import OPEN_NAME, corpus_files, corpus_path
from radi.data.documents import document_files
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.progress import track
from radi.registry import RETRIEVERS
from radi.retrieval import leakage
from radi.retrieval.base import NO_HITS, Query, Ranking, warn_if_suspect, with_passages
from radi.retrieval.corpora import TRAIN_SOURCE, Corpus, file_corpus
from radi.retrieval.hit_cache import Hits, cached
from radi.retrieval.hits_file import hits_files
from radi.retrieval.selection import Selector, query_of
from radi.retrieval.sources import Sources, given_index
from radi.runs.checksums import remembered_fingerprint
from radi.runs.fingerprint import fingerprint
from radi.text.words import source_key

_FIRST_DEPTH = 32


class Retrieved(NamedTuple):
    """`removed` counts the hits in the top k that copied a blocked reference."""

    examples: list[Example]
    removed: int


def check_retrieval(config: RetrievalConfig) -> None:
    """Refuse settings that cannot retrieve. It fetches the models named, but builds nothing."""
    if not config.enabled:
        return
    if config.corpus and config.chunk_characters:
        document_files(config.corpus)
    elif config.corpus:
        corpus_files(config.corpus)
    elif not (config.index or config.include_train or RETRIEVERS[config.kind].has_own_passages()):
        raise RadiError("nothing to retrieve from; set retrieval.corpus or retrieval.kind=none")
    if config.kind == FILE:
        hits_files(config)
    index = given_index(config)
    if config.corpus and index and index.foreign:
        warn(f"only {config.index} is searched; radi cannot tell whether it holds retrieval.corpus")
    Sources(config if config.index else replace(config, corpus=[]))
    Selector(config)


def corpus_fingerprint(config: RetrievalConfig) -> str:
    """A digest of the corpus and any files of hits, wherever they lie; empty if none is in use."""
    return texts_fingerprint(config) + hits_fingerprint(config)


def texts_fingerprint(config: RetrievalConfig) -> str:
    if not config.enabled:
        return ""
    index = given_index(config)
    if index:
        return index.plan.corpus
    return file_corpus(config.corpus, config.chunk_characters).fingerprint if config.corpus else ""


def hits_fingerprint(config: RetrievalConfig) -> str:
    hits = hits_files(config) if config.enabled and config.kind == FILE else []
    return "".join(map(remembered_fingerprint, hits))


def digest_id(example: Example) -> str:
    """The same for the same query, in any split and any order. No tool takes it for a number."""
    return "q" + fingerprint(source_key(query_of(example)))[:12]


class PassageSearch:
    """Retrieval under one config. `blocked_references` are those of the unseen splits.

    `documents` are searched beside whatever the config names. A hit on a training sentence that
    is a source in `targets` gives its target, though never to an example with that source.
    """

    def __init__(
        self,
        config: RetrievalConfig,
        train_sentences: Sequence[str],
        blocked_references: Sequence[str],
        documents: Corpus | None = None,
        targets: Mapping[str, str] | None = None,
        query_id: Callable[[Example], str] = digest_id,
    ) -> None:
        self._query_id = query_id
        self._config, self._documents, self._targets = config, documents, targets or {}
        self._train_sentences = list(train_sentences) if config.include_train else []
        self._blocked = sorted(set(blocked_references)) if config.filter else []

    def attach(
        self, examples: Sequence[Example], *, extra: int = 0, training: bool = False
    ) -> Retrieved:
        """Give each example `top_k + extra` passages, or as many as match.

        A training example never gets a copy or near copy of one of its own references.
        """
        if not (self._config.enabled and examples) or self._sources.empty:
            return Retrieved([replace(one, passages=()).composed() for one in examples], 0)
        asked = [(sorted(example.concepts), example.text) for example in examples]
        own = _references_of_each_source(examples) if training else [()] * len(examples)
        if self._targets:
            sources = (source_key(example.text) for example in examples)
            own = [(*r, self._targets.get(s, "")) for r, s in zip(own, sources, strict=True)]
        count = self._config.top_k + extra
        settings = (self._sources.identity, self._selector.identity, self._config.top_k, count)
        key = (leakage.VERSION, settings, asked, own, self._blocked, *self._targets.values())
        hits = self._cached(key, len(examples), lambda: self._retrieve(examples, own, count))
        warn_if_suspect(list(map(query_of, examples)), hits.rankings)
        found = zip(examples, with_passages(self._passages, hits.rankings), strict=True)
        return Retrieved([replace(e, passages=own).composed() for e, own in found], hits.removed)

    def _retrieve(
        self, examples: Sequence[Example], own: Sequence[Sequence[str]], count: int
    ) -> Hits:
        by_id = RETRIEVERS[self._config.kind].has_own_passages()
        queries = [Query(self._query_id(e) if by_id else "", query_of(e)) for e in examples]
        leaks = leakage.LeakFilter(self._passages, self._blocked)
        hits = self._filtered(queries, own, leaks, self._selector.candidates(count))
        if not self._selector.active:
            return hits
        texts = list(map(leaks.texts, hits.rankings))
        chosen = self._selector.choose(list(map(query_of, examples)), hits.rankings, texts, count)
        return Hits(chosen, hits.removed)

    def _filtered(
        self,
        queries: list[Query],
        own: Sequence[Sequence[str]],
        leaks: leakage.LeakFilter,
        count: int,
    ) -> Hits:
        """Search ever deeper for those queries that the filters have left short of `count`."""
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
                removed[at] = leaks.count_blocked(ranking, self._config.top_k)
            short = [at for at in short if len(kept[at].scores) < count]
            short = [at for at in short if len(found[at].scores) == depth]
            depth *= 4
        return Hits(kept, sum(removed))

    def _passages(self, positions: Sequence[int]) -> list[Passage]:
        passages = self._sources.retriever.passages(positions)
        if not self._targets:
            return passages
        return [
            replace(p, text=self._targets.get(p.text, p.text)) if p.source == TRAIN_SOURCE else p
            for p in passages
        ]

    def _search(self, queries: list[Query], depth: int) -> list[Ranking]:
        distinct = sorted(set(queries))
        hits = self._cached(
            (self._sources.identity, [query.text for query in distinct], depth),
            len(distinct),
            lambda: Hits(self._sources.retriever.rank(distinct, depth)),
        )
        ranking_of = dict(zip(distinct, hits.rankings, strict=True))
        return [ranking_of[query] for query in queries]

    def _cached(self, key: object, queries: int, compute: Callable[[], Hits]) -> Hits:
        return cached(key, queries, compute) if self._sources.identity else compute()

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self._config, self._train_sentences, self._documents)

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self._config)


def _references_of_each_source(examples: Sequence[Example]) -> list[tuple[str, ...]]:
    """Examples with one free-text source could otherwise retrieve each other's targets."""
    shared: dict[str, dict[str, None]] = {}
    for example in examples:
        shared.setdefault(source_key(example.text), {}).update(dict.fromkeys(example.references))
    return [(*shared[source_key(e.text)],) if e.text else e.references for e in examples]


def models_in_use(config: RetrievalConfig) -> list[str]:
    """The encoders and the reranker that are named and used. Stored digests rest on the order."""
    if not config.enabled:
        return []
    dense = [config.encoder, config.query_encoder] if config.kind in DENSE_KINDS else []
    return [name for name in (*dense, config.reranker) if name]


def search_index(config: RetrievalConfig, queries: Sequence[str]) -> list[tuple[Passage, ...]]:
    """Each query's top k, repeats included."""
    retriever, selector = Sources(config).retriever, Selector(config)
    rankings = retriever.search(queries, selector.candidates(config.top_k))
    warn_if_suspect(queries, rankings)
    if selector.active:
        texts = [[one.text for one in own] for own in with_passages(retriever.passages, rankings)]
        rankings = selector.choose(list(queries), rankings, texts, config.top_k)
    return with_passages(retriever.passages, rankings)


def fallback_mark(config: RetrievalConfig) -> dict[str, str]:
    """The field that records and reports have when their passages are the fallback corpus's."""
    if config.enabled and not config.index and config.corpus and config.corpus == config.fallback:
        return {"fallback_corpus": ", ".join(config.corpus)}
    return {}


def fall_back(retrieval: RetrievalConfig) -> None:
    """Put `retrieval.fallback` in place of a corpus that is absent."""
    absent = [path for path in retrieval.corpus if not corpus_path(path).exists()]
    if absent and retrieval.fallback and retrieval.enabled and not retrieval.index:
        remedy = (
            "run 'radi setup corpus'" if absent == [OPEN_NAME] else "give retrieval.corpus=PATH"
        )
        warn(
            f"the model's corpus '{absent[0]}' is not here, so it retrieves from "
            f"'{', '.join(retrieval.fallback)}' and writes less well; {remedy}"
        )
        retrieval.corpus = retrieval.fallback
