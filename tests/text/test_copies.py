from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.text.copies import Copy, CopyFinder, Normalised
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
        Copy(at, exact)
        for at, other in enumerate(references)
        for exact in [other == words or (len(other) > 3 and " ".join(other) in " ".join(words))]
        if words
        and (exact or Fraction(len({*words} & {*other}), len({*words, *other})) >= Fraction(4, 5))
    ]
    texts = list(map(" ".join, references))
    assert CopyFinder(texts).find(" ".join(words)) == expected
    passage = Normalised(" ".join(words))
    leaked = [at for at, text in enumerate(texts) if passage.leaks(Normalised(text))]
    assert leaked == [copy.reference for copy in expected]


@pytest.mark.parametrize(
    ("reference", "passage", "exact"),
    [
        ("The girl's cat can't swim.", "the girl 's cat ca n't swim .", True),
        ("A well-fed cat sleeps.", "A well - fed cat sleeps .", True),
        ("A cat sleeps outside.", "It rains. A cat sleeps outside. Nobody minds at all.", True),
        ("A cat sleeps outside.", "0017.jpg,a cat sleeps outside,3 votes", True),
        ("She sits in a caf\u00e9.", "Now she sits in a cafe\u0301 by the old harbour.", True),
        ("小猫在沙发上睡着了", "下雨了。小猫在沙发上睡着了。", True),
        ("A cat sleeps on the porch.", "It rains hard. The cat sleeps on a porch. I wait.", False),
        ("The girl's cat can't swim.", "ca n't the girl 's cat swim", False),
    ],
)
def test_a_reference_is_found_in_a_longer_or_tokenised_passage(reference, passage, exact):
    assert CopyFinder([reference]).find(passage) == [Copy(0, exact)]
    assert Normalised(passage).leaks(Normalised(reference))


@pytest.mark.parametrize(
    ("reference", "passage"),
    [
        ("Yes", "Yes. The mill was built in 1820."),
        ("Man sits on a bench", "The tired old woman sits on a bench by the lake."),
        ("किताब", "कताब"),
    ],
)
def test_a_few_words_or_a_part_of_a_word_are_no_copy(reference, passage):
    assert CopyFinder([reference]).find(passage) == []
    assert not Normalised(passage).leaks(Normalised(reference))
