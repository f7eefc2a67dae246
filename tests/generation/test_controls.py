import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

import radi
from radi.data.records import Example
from radi.models.continuous.canvases import canvases_for

CONCEPTS = "dog frisbee catch"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "Dog", "..."]), max_size=8), st.none() | st.integers(9, 20))
def test_a_canvas_keeps_the_templates_words_and_opens_every_gap(words, length):
    template = " ".join([*words, "..."])
    shape = re.sub(r"(\.\.\. ?)+", "_ ", template).split()
    for canvas in canvases_for(Example(("dog", "run")), 8, template, length, 20, seed=0):
        assert re.sub("(_ )+", "_ ", "".join(f"{word or '_'} " for word in canvas)).split() == shape
        assert len(canvas) == length if length else len(canvas) <= 20


@pytest.mark.parametrize("length", [1, 7])
def test_a_chosen_length_is_the_number_of_places_written(trained, length, monkeypatch):
    monkeypatch.setattr("radi.models.continuous.generator.write_sentence", " ".join)
    (sentence,) = radi.load(trained, {"sample.length": length}).generate([CONCEPTS])
    assert len(sentence.split()) == length


def test_a_template_keeps_its_words_as_they_were_typed(trained, radi_cli):
    template = "A boy from Rio ... near the \u2026 lake!"
    printed = radi_cli(
        "generate", trained, CONCEPTS, "--template", template, "sample.length=11"
    ).out
    assert re.fullmatch("A boy from Rio.+ near the.+lake!\n", printed)
    inputs = ["cat sofa sleep rest", CONCEPTS]
    generator = radi.load(trained, {"sample.length": 11})
    assert generator.generate(inputs, template=template)[1] + "\n" == printed


def test_several_sentences_differ_and_begin_with_the_usual_one(trained, radi_cli):
    sentences = radi_cli("generate", trained, CONCEPTS, "--count", 6).out.splitlines()
    assert len(set(sentences)) == len(sentences) == 6
    assert sentences[:1] == radi.load(trained).generate([CONCEPTS])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--template", "A dog runs."], "has no gap"),
        (["--template", "A dog ... far.", "sample.length=3"], "set it to 4 or more"),
        (["sample.length=99"], "writes at most"),
        (["--count", "0"], "--count"),
    ],
)
def test_an_impossible_request_gets_one_line(trained, radi_cli, arguments, message):
    assert message in radi_cli("generate", trained, CONCEPTS, *arguments).refusal()


@pytest.mark.parametrize("family", ["genie", "pointer"])
def test_a_model_fills_a_gap_with_what_it_has_learned(family):
    generator = radi.load(ROOT / "tests/stored/format-1" / family, {"sample.length": 6})
    written = generator.generate(["cat sleep sofa"], template="The ... the sofa.")
    assert written == ["The cat sleeps on the sofa."]
