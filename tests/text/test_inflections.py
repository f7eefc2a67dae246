import pytest

from radi.text.inflections import coverage, forms, lemmas


def test_forms_start_with_the_concept_and_include_irregular_ones():
    assert forms("Throw")[0] == "throw"
    assert {"throws", "threw", "thrown", "throwing"} <= set(forms("throw"))
    assert "children" in forms("child")


def test_an_unknown_word_gets_regular_forms():
    assert {"wakeboards", "wakeboarding"} <= set(forms("wakeboard"))


def test_lemmas_cover_every_reading():
    assert {"leaf", "leave"} <= set(lemmas("leaves"))
    assert lemmas("zzyzx") == ("zzyzx",)


@pytest.mark.parametrize(
    ("concepts", "sentence", "expected"),
    [
        (["dog", "catch", "throw", "frisbee"], "Dogs caught the Frisbee.", 0.75),
        (["cat"], "A caterpillar.", 0),
        (["dog"], "The dog's ball.", 1),
        (["ice-cream", "t-shirt"], "Ice cream on a shirt.", 0.5),
        (["dog"], "", 0),
        ([], "Anything.", 1),
    ],
)
def test_coverage_counts_whole_inflected_words(concepts, sentence, expected):
    assert coverage(concepts, sentence) == expected
