"""Building an index in steps, each of which a restart keeps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from radi.config.retrieval import DENSE_KINDS, RetrievalConfig
from radi.data.corpus import corpus_path, existing_corpus
from radi.errors import RadiError
from radi.registry import RETRIEVERS
from radi.retrieval import lucene
from radi.retrieval.corpora import Corpus, file_corpus
from radi.retrieval.dense.retriever import FAISS_FILE, SHARDS
from radi.retrieval.dense.towers import Towers, find_towers
from radi.retrieval.index import MANIFEST, UNFINISHED, Index, Plan, read_index, read_record
from radi.retrieval.store import PassageStore, write_passages
from radi.runs.atomic import PARTIAL_SUFFIX, exclusive, remove_partial, write_json
from radi.runs.checksums import checksums_of

_CHEAP_STEPS = ("passages-*.arrow", "postings-*", lucene.PARTS, lucene.LUCENE)


def plan_index(kind: str, corpus: Corpus, towers: Towers | None, memory_gb: float) -> Plan:
    plan = Plan(kind, corpus.fingerprint, corpus.names, RETRIEVERS[kind].version)
    return replace(plan, towers=towers, memory_gb=float(memory_gb)) if kind in DENSE_KINDS else plan


def check_index_job(config: RetrievalConfig, folder: Path) -> None:
    """What can be refused on any machine, and at once."""
    _check_destination(folder, config.corpus)
    if RETRIEVERS[config.kind].has_own_passages():
        raise RadiError(f"the retriever {config.kind} has its own passages, and needs no index")
    for path in config.corpus:
        existing_corpus(path)


def index_corpus(config: RetrievalConfig, folder: Path) -> Index:
    """Build the index of `config.corpus` in `folder`, or finish or recognise the one there."""
    check_index_job(config, folder)
    RETRIEVERS[config.kind].check()
    corpus = file_corpus(config.corpus, config.chunk_characters)
    towers = find_towers(config) if config.kind in DENSE_KINDS else None
    plan = plan_index(config.kind, corpus, towers, config.memory_gb)
    return build_index(plan, corpus, folder, config.devices)


def build_index(plan: Plan, corpus: Corpus, folder: Path, devices: int | None) -> Index:
    if not (folder / MANIFEST).exists():
        with exclusive(folder / ".lock", f"building the index {folder}"):
            if not (folder / MANIFEST).exists():
                _prepare(folder, plan)
                _build(plan, corpus, folder, devices)
    index = read_index(folder)
    if index.plan.cache_name != plan.cache_name:
        raise RadiError(
            f"{folder} holds an index with another {_difference(index.plan, plan)}; "
            "delete it, or choose another --out"
        )
    return index


def _build(plan: Plan, corpus: Corpus, folder: Path, devices: int | None) -> None:
    write_passages(folder, corpus.read())
    RETRIEVERS[plan.kind].build(folder, plan, devices)
    sizes = {
        file.relative_to(folder).as_posix(): file.stat().st_size
        for file in sorted(folder.rglob("[!.]*"))
        if file.is_file() and file.name not in (UNFINISHED, "write.lock")
    }
    count = len(PassageStore([folder]))
    contents = {"passages": count, "sizes": sizes, "checksums": checksums_of(folder, sizes)}
    write_json(folder / MANIFEST, plan.to_json() | contents)
    (folder / UNFINISHED).unlink()


def _prepare(folder: Path, plan: Plan) -> None:
    """Keep what an interrupted build of the same plan finished, and nothing else of its work."""
    stale = list(folder.rglob(f".*{PARTIAL_SUFFIX}"))
    if (folder / UNFINISHED).exists():
        earlier = read_record(folder / UNFINISHED).plan
        if earlier.cache_name != plan.cache_name:
            if (folder / SHARDS).exists() or (folder / FAISS_FILE).exists():
                raise RadiError(
                    f"{folder} holds vectors of an unfinished index with another "
                    f"{_difference(earlier, plan)}; repeat that command, or delete the folder"
                )
            stale += [path for pattern in _CHEAP_STEPS for path in folder.glob(pattern)]
        elif earlier.analyser != plan.analyser:
            stale += folder.glob("postings-*")
    for path in stale:
        remove_partial(path)
    write_json(folder / UNFINISHED, plan.to_json())


def _check_destination(folder: Path, corpus: Sequence[str]) -> None:
    if any(folder.resolve().is_relative_to(corpus_path(path).resolve()) for path in corpus):
        raise RadiError(f"{folder} lies within the corpus; choose an --out beside it")
    ours = any((folder / name).exists() for name in (MANIFEST, UNFINISHED))
    if folder.is_file() or (not ours and any(folder.glob("[!.]*"))):
        raise RadiError(f"{folder} exists and is not an index; choose a new folder for --out")


def _difference(first: Plan, second: Plan) -> str:
    if first.kind != second.kind:
        return f"kind ({first.kind})"
    if (first.corpus, first.sources) != (second.corpus, second.sources):
        return "corpus"
    if first.memory_gb != second.memory_gb:
        return "memory limit"
    return "encoder" if first.towers else "analyser"
