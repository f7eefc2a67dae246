"""checkpoints/commongen-cpu, as a user meets it straight after the install."""

import json

import pytest
from support import ROOT

MODEL = ROOT / "checkpoints/commongen-cpu"


@pytest.fixture(autouse=True)
def away_from_any_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_is_small_and_names_no_place_on_any_machine():
    assert sum(file.stat().st_size for file in MODEL.iterdir()) < 25_000_000
    assert '"/' not in json.dumps(json.loads((MODEL / "config.json").read_text())["config"])


def test_it_writes_with_the_bundled_corpus_and_says_so(radi_cli):
    result = radi_cli("generate", MODEL, "dog frisbee catch", "--json")
    assert "retrieves from 'sample'" in result.err
    sentence = result.json()["prediction"]
    assert all(concept in sentence for concept in ("dog", "frisbee", "catch")), sentence


def test_it_fills_a_template(radi_cli):
    template = ("--template", "A boy ... in the park.")
    sentence = radi_cli("generate", MODEL, "dog frisbee catch", *template).out.strip()
    assert sentence.startswith("A boy ") and sentence.endswith(" in the park.")
    assert "frisbee" in sentence
