"""A cross-encoder trained on CIDEr, and its distillation into the dense retriever."""

import itertools
import json
import math
import shutil

import pytest
import torch
from runs_support import losses
from support import ROOT

import radi
from radi.config.recipes import load_config
from radi.config.retrieval import RetrievalConfig
from radi.errors import RadiError
from radi.models.retrievers.dpr import distillation_loss
from radi.models.retrievers.ranker import Ranker, list_mle
from radi.retrieval.dense.encoder import load_pretrained
from radi.retrieval.rerank import Reranker
from radi.retrieval.search import search_index
from radi.tasks.base import task_of

NOUNS = ["dog", "cat", "man", "woman", "boy", "chef"]


def like_a_reference(noun):
    return f"The {noun} sleeps on the warm sofa in the large kitchen."


@pytest.fixture
def settings(write_corpus, tiny_model, tmp_path):
    """BM25 puts the passage that is like the references last, for its length."""
    rows = [{"concepts": [n], "references": [f"A {n} sleeps on the warm sofa."]} for n in NOUNS]
    others = [f"{noun} {rest}" for noun in NOUNS for rest in ("run", "kicks rice", "cuts a ball")]
    return {
        "data.path": str(write_corpus(map(json.dumps, rows[:-1]), "train.jsonl")),
        "data.holdout": 0,
        "retrieval.corpus": str(write_corpus([*others, *map(like_a_reference, NOUNS)])),
        "retrieval.include_train": False,
        "retrieval.top_k": 3,
        "train": {"steps": 20, "batch_size": 4, "learning_rate": 3e-3, "warmup_steps": 1},
        "train.precision": "fp32",
        "train.log_every": 1,
        "run.dir": str(tmp_path / "ranker"),
    }


def top_hit(settings, **keys):
    config = RetrievalConfig(corpus=[settings["retrieval.corpus"]], **keys)
    return search_index(config, [NOUNS[-1]])[0][0].text


def test_list_mle_is_a_distribution_over_orders():
    scores = torch.randn(4, generator=torch.Generator().manual_seed(0))
    orders = torch.stack([scores[list(order)] for order in itertools.permutations(range(4))])
    padded = torch.cat([orders, torch.full((24, 2), 9.0)], dim=1)
    likelihoods = (-list_mle(padded, (torch.arange(6) < 4).expand(24, -1))).exp()
    assert likelihoods.sum().item() == pytest.approx(1)
    assert orders[likelihoods.argmax()].tolist() == sorted(scores.tolist(), reverse=True)


def test_distillation_compares_only_the_passages_that_the_teacher_scored():
    teacher = torch.tensor([[0, math.log(3), -math.inf], [-math.inf] * 3])
    assert distillation_loss(torch.tensor([[1, 1 + math.log(3), 50]] * 2), teacher) < 1e-6
    expected = (0.25 * math.log(0.5) + 0.75 * math.log(1.5)) / 2
    assert distillation_loss(torch.zeros(2, 3), teacher).item() == pytest.approx(expected)


@pytest.mark.parametrize("start", ["BertModel", "BertForSequenceClassification"])
def test_it_learns_ciders_order_and_teaches_it(settings, tiny_model, encoder, tmp_path, start):
    own = {"model.pretrained": str(tiny_model(start))}
    run, wanted = str(radi.train("ranker", settings | own)), like_a_reference(NOUNS[-1])
    assert top_hit(settings) != wanted
    assert top_hit(settings, reranker=run) == top_hit(settings, reranker=f"{run}/model") == wanted
    assert top_hit(settings, reranker=run, precision="bf16") == wanted

    def divergence(name, **more):
        keys = {"retrieval.encoder": str(encoder), "run.dir": str(tmp_path / name)}
        student = radi.train("dpr", settings | keys | more)
        corpus = [settings["retrieval.corpus"]]
        dense = RetrievalConfig("dpr", 24, corpus, encoder=str(student))
        scores = {hit.text: hit.score / 0.05 for hit in search_index(dense, NOUNS[:1])[0]}
        (taught,) = search_index(RetrievalConfig(corpus=corpus, reranker=run), NOUNS[:1])
        pairs = torch.tensor([[[scores[hit.text], hit.score] for hit in taught]])
        return distillation_loss(*pairs.unbind(-1))

    assert divergence("taught", **{"train.teacher": run}) < divergence("alone") / 2


def test_no_unseen_reference_and_no_copy_of_its_own_is_among_a_lists_hits(tiny_model, write_corpus):
    keys = ["data.path=sample", "data.holdout=16", f"model.pretrained={tiny_model()}"]
    dev = task_of(load_config("ranker", keys)).read("dev")
    leaked = {reference for example in dev for reference in example.references}
    task = task_of(load_config("ranker", [*keys, f"retrieval.corpus={write_corpus(leaked)}"]))
    data = Ranker.training_setup.training_data(task)
    train, _ = Ranker.training_setup.with_passages(task, data)
    assert len(train) > 100
    unseen = leaked | {reference for one in data.holdout for reference in one.references}
    for example in train:
        assert unseen.isdisjoint(example.references)
        assert {hit.text for hit in example.passages}.isdisjoint({*unseen, *example.references})


def test_a_split_batch_has_the_same_loss(settings, tiny_model, tmp_path):
    settings |= {"model.pretrained": str(tiny_model()), "train.steps": 3}
    split = {"train.micro_batch_size": 1, "run.dir": str(tmp_path / "split")}
    whole, parts = (losses(radi.train("ranker", settings | own)) for own in ({}, split))
    assert parts == pytest.approx(whole, rel=1e-4)


def test_every_k_shares_the_rerankers_work(tiny_model, corpus, monkeypatch):
    scored, score = [], Reranker.forward
    monkeypatch.setattr(Reranker, "forward", lambda *given: scored.append(1) or score(*given))
    reranker, queries = str(tiny_model("BertForSequenceClassification")), ["dog ball"] * 100
    few, more = (
        search_index(RetrievalConfig(top_k=k, corpus=[str(corpus)], reranker=reranker), queries)
        for k in (1, 3)
    )
    assert (len(scored), few[0]) == (100, more[0][:1])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_queries_scored_together_keep_their_own_scores(tiny_model, device, monkeypatch):
    folder = tiny_model("BertForSequenceClassification")
    reranker = Reranker(*load_pretrained(folder, "AutoModelForSequenceClassification"))
    texts = [f"{noun} {rest}" for noun in NOUNS for rest in ("run", "kicks rice", "cuts a ball")]
    queries, lists = NOUNS * 12, [texts[: at % 19] for at in range(72)]
    alone = list(map(reranker.score, queries, lists))
    monkeypatch.setattr(Reranker, "_on_a_gpu", True)  # So that a CPU forms the same groups.
    together = reranker.to(device).score_each(queries, lists)
    for ours, expected in zip(together, alone, strict=True):
        assert ours == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"retrieval.top_k": 1}, "2 or more"),
        ({"model.pretrained": None}, "starts from model.pretrained"),
    ],
)
def test_settings_that_cannot_teach_an_order_are_refused(settings, keys, cause):
    with pytest.raises(RadiError, match=cause):
        radi.train("ranker", settings | keys)


def test_a_run_of_another_kind_is_named_for_what_it_is(settings, tiny_model, encoder, tmp_path):
    short = settings | {"train.steps": 1}
    ranker = radi.train("ranker", short | {"model.pretrained": str(tiny_model("BertModel"))})
    dense = {"retrieval.encoder": str(encoder), "run.dir": str(tmp_path / "dpr")}
    dpr = radi.train("dpr", short | dense)
    for key, model, message in [
        ("reranker", dpr, "use it as retrieval.encoder"),
        ("reranker", dpr / "model", "use it as retrieval.encoder"),
        ("encoder", ranker, "use it as retrieval.reranker"),
        ("reranker", ROOT / "checkpoints/commongen-cpu", "holds a generator"),
        ("encoder", ROOT / "checkpoints/commongen-cpu", "holds a generator"),
    ]:
        with pytest.raises(RadiError, match=message):
            top_hit(settings, kind="dpr" if key == "encoder" else "bm25", **{key: str(model)})
    shutil.rmtree(ranker / "model")
    with pytest.raises(RadiError, match="finish it first"):
        top_hit(settings, reranker=str(ranker))
