import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from radi.config.retrieval import RetrievalConfig
from radi.data.records import Example
from radi.errors import RadiError
from radi.retrieval.bm25 import BM25
from radi.retrieval.search import PassageSearch, check_retrieval, corpus_fingerprint

REFERENCE = "A dog catches a frisbee in the park."
NEAR_COPY = "a dog catches the red frisbee in the park"
EXAMPLE = Example(("dog", "frisbee"), (REFERENCE,))
MANY = [Example(("dog", f"word{number}")) for number in range(120)]


def config(corpus, **keys):
    return RetrievalConfig(corpus=[str(corpus)], **keys)


def texts(settings, example=EXAMPLE, train=(), blocked_references=(), **options):
    [found] = (
        PassageSearch(settings, train, blocked_references).attach([example], **options).examples
    )
    return [passage.text for passage in found.passages]


@pytest.fixture
def searches(monkeypatch):
    """The number of queries in each search that reaches the index."""
    calls, search = [], BM25.search

    def counted(self, queries, depth):
        calls.append(len(queries))
        return search(self, queries, depth)

    monkeypatch.setattr(BM25, "search", counted)
    return calls


def test_guarded_references_are_left_out_and_counted(write_corpus, any_kind):
    corpus = write_corpus([REFERENCE.upper(), NEAR_COPY, "The dog sleeps."])
    found = PassageSearch(config(corpus, **any_kind), [], [REFERENCE]).attach([EXAMPLE])
    assert [passage.text for passage in found.examples[0].passages] == ["The dog sleeps."]
    assert found.removed == 2
    assert len(texts(config(corpus, filter=False, **any_kind), blocked_references=[REFERENCE])) == 3


@pytest.mark.parametrize("training", [False, True])
def test_a_reference_planted_anywhere_in_a_passage_is_never_a_hit(write_corpus, training):
    chance, filler = (
        random.Random(0),
        ["the", "old", "dog", "frisbee.", "17,", "café", "(it)", "ran!"],
    )
    spellings = [REFERENCE, REFERENCE.upper(), REFERENCE.replace(".", " ."), REFERENCE[:-1]]
    clean, planted = [], []
    for _ in range(100):
        words = ["dog", *chance.choices(filler, k=chance.randint(3, 40))]
        clean.append(" ".join(words))
        words.insert(chance.randint(0, len(words)), chance.choice(spellings))
        planted.append(" ".join(words))
    settings = config(write_corpus([*planted, *clean]), top_k=200)
    found = texts(settings, blocked_references=[] if training else [REFERENCE], training=training)
    assert set(found) == set(clean)


def test_a_training_example_loses_its_own_references_even_unfiltered(write_corpus):
    settings = config(write_corpus([NEAR_COPY, "The dog sleeps."]), filter=False)
    assert texts(settings, train=[REFERENCE], training=True) == ["The dog sleeps."]
    assert REFERENCE in texts(settings, train=[REFERENCE])


def test_the_search_goes_as_deep_as_the_filters_demand(write_corpus):
    others = ["one dog sat here all day", "two dogs sat here all day long", "x y z w v u t dog"]
    settings = config(write_corpus([REFERENCE] * 200 + others), top_k=2)
    assert texts(settings, blocked_references=[REFERENCE]) == others[:2]
    assert texts(settings, blocked_references=[REFERENCE], extra=5) == others
    assert texts(settings) == [REFERENCE, others[0]]


def test_training_sentences_score_as_if_they_were_in_the_corpus(
    write_corpus, sentences, any_kind, build, kind_options
):
    def found(settings, train, concepts):
        [example] = PassageSearch(settings, train, []).attach([Example(concepts)]).examples
        return example.passages

    whole = found(config(write_corpus(sentences), **any_kind), [], ("dog", "ball"))
    part = write_corpus(sentences[:5], "part.txt")
    indexed = RetrievalConfig(index=str(build(part, *kind_options)), kind=any_kind["kind"])
    for settings in (config(part, **any_kind), indexed):
        joined = found(settings, sentences[5:], ("ball", "dog"))
        assert [p.text for p in joined] == [p.text for p in whole]
        assert [p.score for p in joined] == pytest.approx([p.score for p in whole], abs=1e-3)
        assert {p.source for p in joined} == {"part.txt", "train"}


def test_what_switches_passages_off(corpus):
    assert texts(RetrievalConfig(), train=[REFERENCE]) == [REFERENCE]
    assert texts(RetrievalConfig()) == []
    assert "dog frisbee" not in texts(config(corpus, include_train=False), train=["dog frisbee"])
    assert texts(config("absent", kind="none")) == texts(config("absent", top_k=0)) == []


def test_hits_are_searched_once_for_any_smaller_k_or_other_filter(corpus, searches):
    first = PassageSearch(config(corpus), [], []).attach(MANY)
    assert PassageSearch(config(corpus), [], []).attach(MANY) == first
    assert PassageSearch(config(corpus), [], [REFERENCE]).attach(MANY).removed == len(MANY)
    fewer = PassageSearch(config(corpus, top_k=1), [], []).attach(MANY)
    assert fewer.examples[0].passages == first.examples[0].passages[:1]
    assert searches == [len(MANY)]


def test_a_changed_corpus_or_a_damaged_cache_is_searched_again(corpus, tmp_path):
    def top():
        return PassageSearch(config(corpus), [], []).attach(MANY).examples[0].passages[0].text

    assert top() == REFERENCE
    corpus.write_text("Another dog.\n")
    assert top() == "Another dog."
    for file in (tmp_path / "cache/hits").glob("*.npz"):
        file.write_bytes(file.read_bytes()[:100])
    assert top() == "Another dog."


def test_workers_share_one_search_and_one_off_queries_leave_no_hits(corpus, searches, tmp_path):
    texts(config(corpus))
    assert not (tmp_path / "cache/hits").exists()
    with ThreadPoolExecutor(3) as workers:
        found = list(
            workers.map(lambda _: PassageSearch(config(corpus), [], []).attach(MANY), "abc")
        )
    assert found[0] == found[1] == found[2]
    assert searches == [1, len(MANY)]


def test_the_fingerprint_follows_the_contents(corpus, build, tmp_path):
    digest = corpus_fingerprint(config(corpus))
    assert corpus_fingerprint(config(shutil.copy(corpus, tmp_path / "copy.txt"))) == digest
    assert corpus_fingerprint(RetrievalConfig(index=str(build(corpus)))) == digest
    corpus.write_text("Other text.\n")
    assert corpus_fingerprint(config(corpus)) != digest


def test_checks_come_before_any_work(corpus, build, write_corpus, tmp_path):
    index, other = str(build(corpus)), write_corpus(["Other text."], "other.txt")
    check_retrieval(config(corpus, index=index))
    for settings, message in [
        (config(tmp_path / "absent"), "does not exist"),
        (RetrievalConfig(include_train=False), "nothing to retrieve from"),
        (RetrievalConfig(index=str(tmp_path / "absent")), "does not exist"),
        (RetrievalConfig(index=index, kind="dpr"), "set retrieval.kind=bm25"),
        (config(other, index=index), "another corpus"),
        (config(corpus, reranker=str(tmp_path / "absent")), "neither a folder"),
    ]:
        with pytest.raises(RadiError, match=message):
            check_retrieval(settings)
    assert not (tmp_path / "cache").exists()
