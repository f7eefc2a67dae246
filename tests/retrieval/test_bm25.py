import math
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from radi.config.retrieval import RetrievalConfig
from radi.data.records import Example, Passage
from radi.retrieval import store
from radi.retrieval.analyser import FIRST_ANALYSER, terms
from radi.retrieval.bm25 import BM25, write_postings
from radi.retrieval.index import Index, Plan
from radi.retrieval.search import PassageSearch

WORDS = ["dog", "dogs", "cat", "ball", "the", "runs", "park-bench", "?"]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)


def textbook_scores(passages, query):
    documents = [terms(passage) for passage in passages]
    count = sum(map(bool, documents))
    scores = {}
    for term in terms(query):
        holders = [at for at, document in enumerate(documents) if term in document]
        idf = math.log(1 + (count - len(holders) + 0.5) / (len(holders) + 0.5))
        for at in holders:
            tf, length = documents[at].count(term), len(documents[at])
            norm = 0.9 * (0.6 + 0.4 * length * count / sum(map(len, documents)))
            scores[at] = scores.get(at, 0) + idf * tf / (tf + norm)
    return scores


def retriever(folder, *parts):
    folders = [Path(folder) / str(number) for number in range(len(parts))]
    for place, part in zip(folders, parts, strict=True):
        store.write_passages(place, (Passage("", text) for text in part))
        write_postings(place)
    return BM25([Index(place, Plan("bm25", "", [], BM25.version)) for place in folders])


@settings(
    derandomize=True,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(texts, min_size=2, max_size=30), st.lists(texts, max_size=4), st.integers(1, 6))
def test_hits_follow_the_formula_however_the_corpus_is_cut(monkeypatch, passages, queries, depth):
    with tempfile.TemporaryDirectory() as whole, tempfile.TemporaryDirectory() as cut:
        monkeypatch.setattr(store, "SEGMENT_PASSAGES", 100)
        deep = retriever(whole, passages).search(queries, 100)
        monkeypatch.setattr(store, "SEGMENT_PASSAGES", 7)
        reordered = [" ".join(reversed(query.split())) for query in queries]
        shallow = retriever(cut, passages[:-1], passages[-1:]).search(reordered, depth)
    for query, everything, top in zip(queries, deep, shallow, strict=True):
        found = dict(zip(everything.positions.tolist(), everything.scores.tolist(), strict=True))
        assert found == pytest.approx(textbook_scores(passages, query), rel=1e-5)
        assert list(found) == sorted(found, key=lambda at: (-found[at], at))
        assert top.positions.tolist() == list(found)[:depth]
        assert top.scores.tolist() == list(found.values())[:depth]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The dog's owners are RUNNING", ["dog", "owner", "run"]),
        ("a t-shirt, 3.5 km; U.S. don\u2019t", ["t", "shirt", "3.5", "km", "u.", "don't"]),
        ("café us 犬猫", ["café", "us", "犬", "猫"]),
        ("cafe\u0301\u00a0dog", ["café", "dog"]),
        ("to be or not to be", []),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


def test_a_word_repeated_hundreds_of_times_is_counted_in_full(tmp_path):
    passages = ["dog " * 300, "dog " * 44 + "cat " * 256]
    [ranking] = retriever(tmp_path, passages).search(["dog"], 2)
    assert ranking.scores.tolist() == pytest.approx(list(textbook_scores(passages, "dog").values()))


@pytest.mark.parametrize(
    ("query", "passage", "other"),
    [
        ("दिन", "आज अच्छा दिन है", "उसने दान दिया"),
        ("usb", "新しいUSBを買った", "新しい本を買った"),
        ("メモリ", "フラッシュメモリを買った", "カメラを買った"),
        ("แมว", "ฉันเห็นแมวสีดำ", "ฉันเห็นสุนัข"),
        ("usb", "USB를 샀어요", "책을 샀어요"),
        ("usb", "\uff35\uff33\uff22です", "本です"),
    ],
)
def test_a_word_is_found_in_any_script(write_corpus, build, hits, query, passage, other):
    assert [hit["text"] for hit in hits(build(write_corpus([other, passage])), query)] == [passage]


def use_the_first_analyser(patch):
    patch.setattr("radi.retrieval.bm25.BM25.version", FIRST_ANALYSER)
    patch.setattr("radi.retrieval.bm25.terms", lambda text, *_: terms(text, FIRST_ANALYSER))


def test_an_index_keeps_the_analyser_that_built_it(write_corpus, build, radi_cli, monkeypatch):
    corpus = write_corpus(["新しいUSBメモリを買った", "A dog runs."])
    with monkeypatch.context() as patch:
        use_the_first_analyser(patch)
        index = build(corpus)
    result = radi_cli("search", build(corpus), "USBメモリ", "--json")
    assert len(result.json()["hits"]) == 1
    assert f"{index} splits this script badly" in result.err


def test_cached_hits_follow_the_analyser_of_the_cached_index(write_corpus, monkeypatch, tmp_path):
    config = RetrievalConfig(corpus=[str(write_corpus(["新しいUSBメモリを買った"]))])
    examples = [Example(text=f"usb word{number}") for number in range(100)]

    def found():
        return len(PassageSearch(config, [], []).attach(examples).examples[0].passages)

    with monkeypatch.context() as patch:
        use_the_first_analyser(patch)
        assert found() == 0
    assert found() == 0  # The index is not built again.
    shutil.rmtree(tmp_path / "cache/indexes")
    assert found() == 1
