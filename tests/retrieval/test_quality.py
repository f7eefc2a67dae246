import json

import pytest


@pytest.fixture
def data(write_corpus):
    train = {"concepts": ["zebra"], "references": ["A zebra stands."]}
    dev = [
        {"concepts": ["dog", "ball", "zebra", "moon"], "references": ["A dog and a ball fly."]},
        {"concepts": ["onion"], "references": ["A woman cuts an onion in the kitchen."]},
    ]
    write_corpus([json.dumps(train)], "data/train.jsonl")
    return write_corpus(map(json.dumps, dev), "data/dev.jsonl").parent


def test_figures_worked_out_on_paper(radi_cli, data, corpus):
    command = ["evaluate-retrieval", f"data.path={data}", f"retrieval.corpus={corpus}"]
    report = radi_cli(*command, "--json").json()
    assert (report["count"], report["top_k"], report["unfiltered"]) == (2, 10, False)
    # The first set gets five passages with six concepts; the second loses its only hit.
    assert report["retrievers"]["bm25"] == pytest.approx(
        {
            "coverage": 75 / 2,
            "passage_coverage": 100 * 6 / 20 / 2,
            "reference_overlap": 100 * 2 / 3 / 2,
            "passages": 2.5,
            "removed_hits": 1,
        }
    )
    unfiltered = radi_cli(*command, "retrieval.filter=false").out
    assert "UNFILTERED" in unfiltered
    assert "87.50" in unfiltered


def test_retrievers_side_by_side(radi_cli, data, corpus, encoder):
    keys = [f"data.path={data}", f"retrieval.corpus={corpus}", f"retrieval.encoder={encoder}"]
    report = radi_cli("evaluate-retrieval", *keys, "eval.limit=1", "--kinds=bm25,dpr", "--json")
    found = report.json()["retrievers"]
    assert {kind: found[kind]["passages"] for kind in found} == {"bm25": 5, "dpr": 8}


def test_keys_without_effect_and_nothing_to_search_are_refused(radi_cli, data):
    assert "no effect" in radi_cli("evaluate-retrieval", "train.steps=1").refusal()
    assert "only the task sentences" in radi_cli("evaluate-retrieval", "data.task=text").refusal()
    single = radi_cli("evaluate-retrieval", f"data.path={data / 'dev.jsonl'}")
    assert "set retrieval.corpus" in single.refusal()
