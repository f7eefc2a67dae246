import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.data.cells import parse_concepts
from radi.text.words import split_words, write_sentence


def test_words_keep_hyphens_numbers_and_negations():
    words = split_words("The man\u2019s T-shirt isn't $3.50, is it...")
    assert words == ["the", "man", "'s", "t-shirt", "isn't", "$", "3.50", ",", "is", "it"]


@pytest.mark.parametrize(
    "sentence",
    [
        "A dog catches the frisbee.",
        "The man's t-shirt isn't $3.50, is it?",
        "A sign with the word 'stop' on it.",
        'She says "hello" and I wave (twice).',
        "It rains. We're wet!",
        "The boys' ball is red.",
        "They meet at five o'clock.",
    ],
)
def test_a_proper_sentence_survives_splitting_and_joining(sentence):
    assert write_sentence(split_words(sentence)) == sentence


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("the dog ' s well - fed", "The dog's well-fed."),
        ("they do n't run , , ever ,", "They don't run, ever."),
        (", a dog . .", "A dog."),
        (". , !", ""),
        ("", ""),
    ],
)
def test_a_models_stray_marks_are_tidied(words, expected):
    assert write_sentence(words.split()) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["dog", "i", "runs", "s", "'s", *".,;!?-'\"()"]), max_size=12))
def test_joining_keeps_every_letter_and_closes_the_sentence(words):
    sentence = write_sentence(words)
    assert [c for c in sentence.lower() if c.isalpha()] == [
        c for c in "".join(words) if c.isalpha()
    ]
    if sentence:
        assert next(c for c in sentence if c.isalpha()).isupper()
        assert sentence.rstrip('")')[-1] in ".!?"


def test_a_decomposed_accent_reads_like_a_composed_one():
    assert split_words("Cafe\u0301 open.") == ["caf\u00e9", "open"]
    assert parse_concepts("cafe\u0301, open") == ("caf\u00e9", "open")
