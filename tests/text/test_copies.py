from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.text.copies import Copy, CopyFinder
from radi.text.words import normalise

VOCABULARY = list("abcdefghijklmnopqrstuvwx0123456789")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  A dog's  ball , mid-air!\n", "a dogs ball midair"),
        ("Caf\u00e9\u2028n\u00b0 5", "caf\u00e9 n 5"),
        ("...", ""),
    ],
)
def test_normalising_deletes_punctuation_case_and_spacing(text, expected):
    assert normalise(text) == expected


def test_exact_and_near_copies_are_told_apart():
    finder = CopyFinder(["A dog catches the frisbee.", "the frisbee a dog catches", "A cat naps."])
    assert finder.find("a dog catches the frisbee !") == [Copy(0, True), Copy(1, False)]


def test_the_threshold_is_four_fifths_inclusive():
    finder = CopyFinder(["a b c d e"])
    assert finder.find("a b c d") == [Copy(0, False)]
    assert finder.find("a b c d x") == []


def test_text_without_words_copies_nothing():
    assert CopyFinder(["", "..."]).find("!") == []
    assert CopyFinder([]).find("a dog") == []


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_the_index_finds_what_comparing_every_pair_finds(data):
    base = data.draw(st.permutations(VOCABULARY))[: data.draw(st.integers(1, 32))]

    def variation():
        removed = data.draw(st.sets(st.sampled_from(base), max_size=6))
        added = data.draw(st.lists(st.sampled_from([*VOCABULARY, "y", "z"]), max_size=3))
        return [word for word in base if word not in removed] + added

    references, words = [variation() for _ in range(6)], variation()
    expected = [
        Copy(at, other == words)
        for at, other in enumerate(references)
        if words and Fraction(len({*words} & {*other}), len({*words, *other})) >= Fraction(4, 5)
    ]
    assert CopyFinder(map(" ".join, references)).find(" ".join(words)) == expected
