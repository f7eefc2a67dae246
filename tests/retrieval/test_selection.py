import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from support import hub_model

from radi.config.retrieval import RetrievalConfig
from radi.data.records import Example
from radi.retrieval.base import Ranking
from radi.retrieval.hybrid import fuse
from radi.retrieval.search import PassageSearch

seeded = settings(derandomize=True, deadline=None, max_examples=50)


def test_the_reranker_chooses_among_the_candidates_only(write_corpus, tiny_model):
    def chosen(**keys):
        config = RetrievalConfig(corpus=[str(corpus)], top_k=2, **keys)
        found = PassageSearch(config, [], []).attach([Example(("dog", "ball", "run"))] * 100)
        return {passage.text for passage in found.examples[0].passages}

    corpus = write_corpus(["dog ball", "dog ball park", *(f"run far {n}" for n in range(5))])
    reranker = str(tiny_model("BertForSequenceClassification"))
    assert chosen() == chosen(reranker=reranker, candidates=2) == {"dog ball", "dog ball park"}


def test_the_reranker_orders_hits_by_its_logit(tiny_model, corpus, build, hits, radi_cli, encoder):
    model = tiny_model("BertForSequenceClassification", num_labels=1)
    network = transformers.BertForSequenceClassification.from_pretrained(model)
    tokenizer, index = transformers.AutoTokenizer.from_pretrained(model), build(corpus)
    with torch.no_grad():
        logits = {
            text: float(network(**tokenizer("dog ball", text, return_tensors="pt")).logits)
            for text in (hit["text"] for hit in hits(index, "dog ball"))
        }
    found = hits(index, "dog ball", "--reranker", model, "--top-k", 3)
    assert [hit["text"] for hit in found] == sorted(logits, key=logits.get, reverse=True)[:3]
    assert found[0]["score"] == pytest.approx(max(logits.values()), abs=1e-5)
    assert (
        "not a cross-encoder" in radi_cli("search", index, "dog", "--reranker", encoder).refusal()
    )


@pytest.mark.slow
def test_a_real_reranker_prefers_the_answer(corpus, build, hits):
    model = hub_model("cross-encoder/ms-marco-MiniLM-L6-v2")
    found = hits(build(corpus), "who tosses a ball for a pet", "--reranker", model)
    assert found[0]["text"] == "The man throws a ball to his dog."


def test_hybrid_sums_the_reciprocal_ranks_of_its_parts(corpus, build, hits, encoder):
    index = build(corpus, "--kind=hybrid", "--encoder", encoder)
    expected = {}
    for kind in ("bm25", "dpr"):
        for rank, hit in enumerate(hits(index, "dog ball", "--kind", kind), 1):
            expected[hit["id"]] = expected.get(hit["id"], 0) + 1 / (60 + rank)
    assert {hit["id"]: hit["score"] for hit in hits(index, "dog ball")} == pytest.approx(expected)


@seeded
@given(st.integers(0, 1000), st.integers(1, 300))
def test_fused_hits_do_not_depend_on_the_depth(seed, depth):
    orders = [np.random.default_rng([seed, side]).permutation(400) for side in (0, 1)]

    def fused(depth):
        cut = [order[: max(depth, 100)] for order in orders]
        return fuse([Ranking(order, -np.arange(len(order))) for order in cut], depth).positions

    assert fused(depth).tolist() == fused(400).tolist()[:depth]
