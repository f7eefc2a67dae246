"""The models in checkpoints/, as a user meets them straight after the install."""

import json

import pytest
from support import ROOT, hub_model

import radi
from radi.text.inflections import coverage, repeated_content_words

POINTER, GENIE = ROOT / "checkpoints/commongen-cpu", ROOT / "checkpoints/commongen-genie"
RADI4GCR = ROOT / "checkpoints/commongen-radi4gcr"
STARTS = {GENIE: "google/flan-t5-small", RADI4GCR: "FacebookAI/roberta-base"}


@pytest.fixture(autouse=True)
def away_from_any_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[POINTER, GENIE, RADI4GCR], ids=["pointer", "genie", "radi4gcr"])
def model(request):
    if request.param in STARTS:
        hub_model(STARTS[request.param])
    return request.param


@pytest.mark.parametrize(
    ("folder", "most"), [(POINTER, 25_000_000), (GENIE, 50_000_000), (RADI4GCR, 8_000_000)]
)
def test_it_is_small_and_names_no_place_on_any_machine(folder, most):
    assert sum(file.stat().st_size for file in folder.iterdir()) < most
    assert '"/' not in json.dumps(json.loads((folder / "config.json").read_text())["config"])


def test_it_writes_with_the_bundled_corpus_and_says_so(model, radi_cli):
    result = radi_cli("generate", model, "dog frisbee catch", "--json")
    assert "retrieves from 'sample'" in result.err
    assert result.json()["fallback_corpus"] == "sample"
    sentence = result.json()["prediction"]
    assert all(concept in sentence.lower() for concept in ("dog", "frisbee", "catch")), sentence


def test_it_fills_a_template(model, radi_cli):
    template = ("--template", "A boy ... in the park.")
    sentence = radi_cli("generate", model, "dog frisbee catch", *template).out.strip()
    assert sentence.startswith("A boy ") and sentence.endswith(" in the park.")
    assert "frisbee" in sentence.lower()


@pytest.mark.parametrize("folder", STARTS, ids=["genie", "radi4gcr"])
def test_genie_writes_a_cased_sentence_without_passages(radi_cli, folder):
    hub_model(STARTS[folder])
    sentence = radi_cli("generate", folder, "cat sleep couch", "retrieval.top_k=0").out.strip()
    assert sentence[0].isupper() and sentence.endswith(".")
    assert all(concept in sentence for concept in ("cat", "sleep", "couch")), sentence


def test_in_two_steps_the_coverage_weight_brings_concepts_and_no_repeats():
    hub_model(STARTS[RADI4GCR])
    sets = ["farmer tractor field plow", "coffee pour cup morning", "chef onion chop knife pan"]
    settings = {"sample.steps": 2, "sample.candidates": 1, "sample.precision": "fp32"}

    def covered_and_repeated(weight):
        model = radi.load(RADI4GCR, settings | {"sample.coverage_weight": weight})
        sentences = model.generate(sets, passages=[[]] * len(sets))
        covered = sum(map(coverage, map(str.split, sets), sentences))
        return covered, sum(map(repeated_content_words, sentences))

    plain, guided = covered_and_repeated(0), covered_and_repeated(2)
    assert guided[0] > plain[0] and guided[1] < plain[1]


def test_other_scenes_come_from_the_passages_and_no_draft_loses_its_end():
    hub_model(STARTS[RADI4GCR])
    passages = ["A chef cooks in a kitchen.", "Two chefs cook Asian food in a large kitchen."]
    model = radi.load(RADI4GCR)
    (record,) = model.records(
        ["chef cook kitchen"], passages=[passages[:1] * 2 + passages], count=2
    )
    assert "Asian" not in record["prediction"] and "Asian food" in record["alternatives"][0]
    draft = "A man with a Frisbee and a dog in the air with a Frisbee in his mouth."
    (edited,) = model.generate(["man dog frisbee"], passages=[[draft]], draft=draft)
    assert len(edited.split()) >= len(draft.split())


def test_the_demo_shows_genie_first(radi_cli):
    hub_model("google/flan-t5-small")
    quick = ["train.steps=1", "train.batch_size=2", "eval.limit=2", "sample.candidates=1"]
    shipped, trained = radi_cli("demo", "--data", "sample", *quick).out.split("just trained")
    assert shipped.startswith("checkpoints/commongen-genie") and "fallback corpus" in shipped
    assert (shipped.count("written: "), trained.count("written: ")) == (5, 2)
