"""Watching a sentence form."""

import json

import pytest
from runs_support import predictions
from support import ROOT

from radi.text.inflections import from_passages
from radi.text.words import split_words

CONCEPTS = "dog frisbee catch throw"


@pytest.mark.parametrize("extra", [[], ["--template", "A boy ... in the park."]])
def test_tracing_ends_in_the_sentence_and_does_not_change_it(trained, radi_cli, extra):
    plain = radi_cli("generate", trained, CONCEPTS, *extra)
    traced = radi_cli("generate", trained, CONCEPTS, *extra, "--trace")
    assert traced.out == plain.out
    steps = radi_cli("generate", trained, CONCEPTS, *extra, "--trace", "--json").json()["steps"]
    assert len(steps) % 8 == 0  # sample.steps, for the sentence or for each of its blocks.
    assert steps[-1] == plain.out.strip()
    assert f"{len(steps):3}  " in traced.err


def test_the_last_guess_of_a_real_model_is_its_sentence(radi_cli):
    model = ROOT / "checkpoints/commongen-cpu"
    steps = radi_cli("generate", model, CONCEPTS, "--trace", "--json").json()["steps"]
    assert split_words(steps[-2]) == split_words(steps[-1])
    assert len(steps[0].split()) <= 3 < len(steps[-1].split())


def test_an_evaluation_keeps_its_first_traces(trained):
    folder = trained / "eval" / "dev"
    traces = list(map(json.loads, (folder / "trace.jsonl").read_text().splitlines()))
    assert [trace["steps"][-1] for trace in traces] == predictions(folder)


def test_only_content_words_beyond_the_concepts_count_as_from_a_passage():
    words = ["A", "brown", "dog", "runs", "on", "wet", "Grass."]
    marks = from_passages(words, ["dog", "run"], ["A brown dog runs on the grass."])
    assert [word for word, marked in zip(words, marks, strict=True) if marked] == [
        "brown",
        "Grass.",
    ]
