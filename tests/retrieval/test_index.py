import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from radi.retrieval import store
from radi.retrieval.dense import retriever as vectors

KILLED_BUILD = """
import os, signal, sys
from radi.cli.app import run
from radi.retrieval import bm25 as postings
from radi.retrieval import store

store.SEGMENT_PASSAGES = 3
steps = {"passages": (store.pa.ipc, "new_file"), "postings": (postings, "_invert")}
module, name = steps[sys.argv[1]]
original, calls = getattr(module, name), []

def dying(*arguments):
    calls.append(1)
    if len(calls) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments)

setattr(module, name, dying)
run(sys.argv[2:])
"""


def test_known_queries_find_their_passage_after_the_corpus_is_gone(
    corpus, build, hits, kind_options, sentences, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "SEGMENT_PASSAGES", 3)
    monkeypatch.setattr(vectors, "SHARD_PASSAGES", 5)
    moved = shutil.move(build(corpus, *kind_options), tmp_path / "moved")
    corpus.unlink()
    for number, sentence in enumerate(sentences, 1):
        [hit] = hits(moved, sentence, "--top-k", 1)
        assert (hit["id"], hit["text"]) == (f"corpus.txt:{number}", sentence)
        assert hit["source"] == "corpus.txt"


def test_ties_break_by_passage_order_for_any_k(write_corpus, build, hits, kind_options):
    ids = [f"id{number}" for number in range(40, 0, -1)]
    rows = ["id\ttext", "first\ta cat sleeps", *(f"{name}\tthe dog" for name in ids)]
    index = build(write_corpus(rows, "corpus.tsv"), *kind_options)
    for k in (1, 3, 40):
        assert [hit["id"] for hit in hits(index, "the dog", "--top-k", k)] == ids[:k]


def test_a_short_list_stays_short(corpus, build, hits, kind_options, any_kind):
    index = build(corpus, *kind_options)
    found = hits(index, "ball", "--top-k", 10**10)
    assert len({hit["id"] for hit in found}) == len(found) == (8 if "encoder" in any_kind else 2)
    assert hits(index, " ") == []


@pytest.mark.parametrize("any_kind", ["bm25", "lucene"], indirect=True)
def test_a_query_is_never_syntax(corpus, build, hits, kind_options):
    index = build(corpus, *kind_options)
    plain = hits(index, "dog ball cat")
    assert len(plain) == 5
    assert hits(index, '+dog AND NOT (ball* OR "cat^ \\ \U0001f415') == plain
    assert hits(index, " ".join(["dog ball cat", *(f"w{n}" for n in range(2000))])) == plain


def test_many_queries_from_a_file(corpus, build, radi_cli, write_corpus):
    queries = write_corpus(["onion\r", "", "zebra"], "queries.txt")
    result = radi_cli("search", build(corpus), "--queries", queries, "--json")
    found = [(row["query"], [hit["id"] for hit in row["hits"]]) for row in result.json_lines()]
    assert found == [("onion", ["corpus.txt:3"]), ("zebra", [])]
    assert "1 of 2 queries match no passage, such as 'zebra'" in result.err


def test_identical_rankings_get_a_warning(write_corpus, build, radi_cli):
    queries = write_corpus([f"dog {letter}" for letter in "vwxyz"], "queries.txt")
    result = radi_cli("search", build(write_corpus(["dog"])), "--queries", queries)
    assert "all 5 queries get the same hits" in result.err


def test_printed_passages_cannot_steer_the_terminal(write_corpus, build, radi_cli):
    out = radi_cli("search", build(write_corpus(["[bold]dog \x1b[2J"])), "dog").out
    assert "[bold]dog  [2J" in out


@pytest.mark.parametrize(
    ("step", "kept"), [("passages", "passages-00000.arrow"), ("postings", "postings-00000")]
)
def test_a_killed_build_is_refused_and_then_resumed(
    corpus, build, hits, radi_cli, tmp_path, step, kept
):
    out = tmp_path / "index"
    command = [sys.executable, "-c", KILLED_BUILD, step, "index", corpus, "--out", out]
    assert subprocess.run(command).returncode == -9
    assert "unfinished" in radi_cli("search", out, "dog").refusal()
    written = (out / kept).stat().st_mtime_ns
    build(corpus)
    assert (out / kept).stat().st_mtime_ns == written
    assert not list(out.glob(".*.partial"))
    assert hits(out, "dog ball beach") == hits(build(corpus, name="whole"), "dog ball beach")


def test_a_mended_corpus_starts_the_build_afresh(
    write_corpus, build, hits, radi_cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "SEGMENT_PASSAGES", 1)
    broken = write_corpus(['{"text": "old dog"}', '{"text": "cat"}', "{"], "corpus.jsonl")
    assert "line 3" in radi_cli("index", broken, "--out", tmp_path / "index").refusal()
    mended = write_corpus(['{"text": "new dog"}'], "corpus.jsonl")
    assert [hit["text"] for hit in hits(build(mended), "dog cat")] == ["new dog"]


def test_a_finished_index_is_recognised_but_never_replaced(corpus, build, radi_cli):
    index = build(corpus)
    written = (index / "index.json").stat().st_mtime_ns
    assert radi_cli("index", corpus, "--out", index, "--json").json()["passages"] == 8
    corpus.write_text("Another corpus.\n")
    assert "another corpus" in radi_cli("index", corpus, "--out", index).refusal()
    assert (index / "index.json").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "newer radi"), ({"analyser": "other"}, "analyser"), ({"towers": 1}, "not")],
)
def test_a_manifest_that_does_not_fit_is_refused(corpus, build, radi_cli, change, message):
    manifest = build(corpus) / "index.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert message in radi_cli("search", manifest.parent, "dog").refusal()


def test_a_cut_off_copy_is_refused(corpus, build, radi_cli):
    index = build(corpus)
    (index / "postings-00000/rows.npy").write_bytes(b"")
    assert "damaged" in radi_cli("search", index, "dog").refusal()


def test_bad_arguments_get_one_line_and_leave_nothing(corpus, radi_cli, tmp_path, write_corpus):
    out, blank = tmp_path / "out", write_corpus([" "], "blank.txt")
    for arguments, message in [
        (["index", tmp_path / "absent.txt", "--out", out], "does not exist"),
        (["index", blank, "--out", out], "no text"),
        (["index", corpus, "--out", tmp_path], "not an index"),
        (["index", tmp_path, "--out", out], "within the corpus"),
        (["index", corpus, "--out", out, "--kind", "none"], "no retriever"),
        (["index", corpus, "--out", out, "--memory-gb", 1], "is for dpr and hybrid"),
        (["index", corpus, "--out", out, "--kind", "dpr", "--devices", 0], "at least 1"),
        (["search", out, "dog"], "does not exist"),
        (["search", tmp_path, "dog"], "not an index"),
        (["search", out], "either a query"),
    ]:
        assert message in radi_cli(*arguments).refusal()
        assert not out.exists()


def test_an_index_of_the_first_format_still_opens(hits):
    found = hits(Path(__file__).with_name("index-v1"), "dogs throwing")
    assert [hit["id"] for hit in found] == ["v1.txt:2", "v1.txt:1"]
