import json
import os
import subprocess
import sys

import pytest

from radi.config.bundled import SAMPLE
from radi.config.retrieval import RetrievalConfig
from radi.data.datasets import load_split
from radi.data.records import Example
from radi.retrieval.lucene import java_class
from radi.retrieval.search import PassageSearch

pytestmark = pytest.mark.usefixtures("pyserini")


def pyserini_index(folder, sentences, *flags):
    java_class("java.lang.String")
    from pyserini.index.lucene import LuceneIndexer

    indexer = LuceneIndexer(args=["-index", str(folder), *flags], threads=1)
    for number, text in enumerate(sentences):
        indexer.add_doc_raw(json.dumps({"id": f"doc{number}", "contents": text}))
    indexer.close()
    return folder


def test_embedded_bm25_gives_lucenes_hits_and_scores(build, radi_cli, write_corpus):
    queries = write_corpus([e.query for e in load_split("sample", "dev")], "queries.txt")
    ours, theirs = (
        radi_cli("search", index, "--queries", queries, "--json").json_lines()
        for index in (build(SAMPLE / "corpus.txt", "--kind", k, name=k) for k in ("bm25", "lucene"))
    )
    for one, other in zip(ours, theirs, strict=True):
        assert one["hits"] == [
            hit | {"score": pytest.approx(hit["score"], rel=1e-5)} for hit in other["hits"]
        ]


@pytest.mark.slow
def test_pyserinis_own_searcher_opens_the_index_and_agrees(corpus, build, hits, monkeypatch):
    index = build(corpus, "--kind=lucene")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    from pyserini.search.lucene import LuceneSearcher

    theirs = {h.docid: h.score for h in LuceneSearcher(str(index / "lucene")).search("dog ball")}
    assert {h["id"]: h["score"] for h in hits(index, "dog ball")} == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize("flag", ["-storeRaw", "-storeContents"])
def test_an_existing_pyserini_index_serves(tmp_path, sentences, hits, flag):
    index = pyserini_index(tmp_path / "theirs", sentences, flag)
    assert [(hit["id"], hit["text"]) for hit in hits(index, "onion")] == [("doc2", sentences[2])]
    search = PassageSearch(RetrievalConfig(kind="lucene", index=str(index)), ["An onion."], [])
    [found] = search.attach([Example(("onion",))]).examples
    assert [(p.source, p.text) for p in found.passages] == [
        ("train", "An onion."),
        ("theirs", sentences[2]),
    ]


def test_a_pyserini_index_without_text_or_with_damage_is_refused(tmp_path, sentences, radi_cli):
    index = pyserini_index(tmp_path / "theirs", sentences)
    assert "--storeRaw" in radi_cli("search", index, "dog").refusal()
    next(index.glob("segments_*")).write_bytes(b"damaged")
    assert "Lucene failed" in radi_cli("search", index, "dog").refusal()


def test_passages_without_words_keep_the_others_in_place(write_corpus, build, hits):
    index = build(write_corpus(["\x01", "...", "dog \U0001f415"]), "--kind=lucene")
    assert [hit["text"] for hit in hits(index, "dog")] == ["dog \U0001f415"]


def test_no_openai_key_is_needed_and_stdout_holds_only_results(corpus, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "OPENAI" not in name}
    command = ["index", corpus, "--out", tmp_path / "index", "--kind=lucene", "--json"]
    out = subprocess.check_output([sys.executable, "-m", "radi", *command], env=environment)
    assert json.loads(out)["passages"] == 8


def test_an_old_or_absent_java_is_named(corpus, radi_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    command = ["index", corpus, "--out", tmp_path / "index", "--kind=lucene"]
    assert "openjdk=21" in radi_cli(*command).refusal()
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\nprintf 'java.home = /x\\njava.specification.version = 17' >&2\n")
    java.chmod(0o755)
    assert "version 17" in radi_cli(*command).refusal()
