"""Index folders. `index.json` is written last, so a folder that has it is whole."""

from __future__ import annotations

from pathlib import Path

from radi.retrieval.analyser import ANALYSER
from radi.retrieval.corpora import Corpus
from radi.retrieval.locks import exclusive
from radi.retrieval.postings import write_postings
from radi.retrieval.store import PassageStore, write_passages
from radi.runs.atomic import write_json
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

VERSION = 1


def cached_index(corpus: Corpus) -> Path:
    """The folder of this corpus's index in the cache, built on first use."""
    plan = {"version": VERSION, "analyser": ANALYSER, "corpus": corpus.fingerprint}
    folder = cache_folder("indexes", fingerprint(plan, corpus.names))
    manifest = folder / "index.json"
    if not manifest.exists():
        with exclusive(folder / ".lock", "building the index"):
            if not manifest.exists():
                write_passages(folder, corpus.read())
                write_postings(folder)
                write_json(manifest, {**plan, "passages": len(PassageStore([folder]))})
    return folder
