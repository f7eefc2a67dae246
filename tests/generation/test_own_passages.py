"""Passages and concepts as users give them."""

import pytest

import radi

TEXTS = ["A dog catches a frisbee.", "Cats sleep."]


@pytest.fixture(scope="module")
def model(trained):
    return radi.load(trained)


def test_given_passages_stand_in_for_retrieval(model):
    (retrieved,) = model.records([["dog", "frisbee"]])
    inputs = [{"concepts": ["dog", "frisbee"], "passages": TEXTS}, "dog frisbee", retrieved]
    given, searched, again = model.records(inputs)
    assert (given["concepts"], given["passages"]) == (["dog", "frisbee"], TEXTS)
    assert searched == retrieved
    assert (again["prediction"], again["passages"]) == (
        searched["prediction"],
        searched["passages"],
    )
    assert model.records(["dog frisbee"], passages=[TEXTS]) == [given]
    assert model.generate(["dog frisbee"], passages=[TEXTS]) == [given["prediction"]]
    assert model.records(["dog frisbee"], passages=[[]])[0]["passages"] == []


def test_the_command_takes_passages_and_needs_no_corpus(trained, model, radi_cli):
    options = [f"--passage={text}" for text in TEXTS]
    (record,) = radi_cli("generate", trained, "dog frisbee", *options, "--json").json_lines()
    assert [record] == model.records(["dog frisbee"], passages=[TEXTS])


@pytest.mark.parametrize(
    ("given", "concepts"),
    [
        (["New York", "ice cream", "Eat"], ["New York", "ice cream", "eat"]),
        ("New York, ice cream,eat_V", ["New York", "ice cream", "eat"]),
        ("Dog frisbee,", ["dog", "frisbee"]),
        ("['dog', 'frisbee']", ["dog", "frisbee"]),
    ],
)
def test_a_concept_may_have_several_words(model, given, concepts):
    assert model.records([given])[0]["concepts"] == concepts


@pytest.mark.parametrize(
    ("inputs", "passages", "message"),
    [
        ([{"words": ["dog"]}], None, 'unknown key "words"; an input may have concepts, source'),
        ([{"concepts": []}], None, "a dict with one of the keys concepts, source"),
        ({"concepts": ["dog"]}, None, "takes a list"),
        ([{"concepts": ["dog"], "passage": TEXTS}], None, 'unknown key "passage"'),
        ([7], None, "input 1 is not text"),
        (["dog"], ["A dog."], "input 1: its passages must be a list"),
        (["dog"], [TEXTS, TEXTS], "one entry for each of the 1 input"),
    ],
)
def test_other_shapes_are_refused(model, inputs, passages, message):
    with pytest.raises(radi.RadiError, match=message):
        model.generate(inputs, passages=passages)


def test_passages_that_do_not_fit_are_told_of(model, capsys):
    model.generate(["dog"], passages=[TEXTS * 30])
    assert "60 passage(s) is cut" in capsys.readouterr().err
