from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import shared

from radi.data.datasets import load_split
from radi.data.records import Example
from radi.data.splits import split_holdout
from radi.errors import RadiError
from radi.text.words import normalise, written_as_a_sentence


def triples(examples):
    return {triple for one in examples for triple in combinations(sorted(one.concepts), 3)}


def sentences(examples):
    return {normalise(text) for one in examples for text in one.references}


def test_commongens_holdout_is_like_dev_and_costs_little():
    train = load_split(str(shared("data/commongen/parallel")), "train")
    rest, holdout = split_holdout(train, 300)
    assert len(train) == 32_651
    assert Counter(len(one.concepts) for one in holdout) == {3: 150, 4: 75, 5: 75}
    assert len(rest) + len(holdout) > 0.99 * len(train)
    assert all(any(map(written_as_a_sentence, one.references)) for one in holdout)
    assert not triples(rest) & triples(holdout)
    assert not sentences(rest) & sentences(holdout)


@settings(derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True), st.integers(1, 8))
def test_nothing_held_out_stays_in_the_rest_whatever_the_order(chance, count):
    train = [
        Example(
            tuple(chance.sample("abcdefghijkl", chance.randint(3, 5))),
            tuple(f"Sentence {chance.randrange(80)}" + chance.choice(".!") for _ in range(2)),
        )
        for _ in range(80)
    ]
    rest, holdout = split_holdout(train, count)
    assert len(holdout) == count
    assert set(holdout) <= set(train)
    assert not triples(rest) & triples(holdout)
    assert not sentences(rest) & sentences(holdout)
    assert all(one.references for one in rest)
    reordered = split_holdout(train[::-1], count)[1]
    assert {frozenset(one.concepts) for one in reordered} == {
        frozenset(o.concepts) for o in holdout
    }


def test_a_set_that_only_shares_a_sentence_keeps_its_others():
    train = [Example((word, "b", "c"), ("Shared.", word)) for word in "wxyz"]
    rest, holdout = split_holdout(train, 1)
    assert [one.references for one in rest] == [
        one.concepts[:1] for one in train if one not in holdout
    ]


def test_a_free_text_source_is_on_one_side_only():
    train = [Example((), (f"answer {at}",), f"Question {at % 10}") for at in range(20)]
    rest, holdout = split_holdout(train, 2)
    assert len(holdout) == 2
    assert rest == [one for one in train if one.text not in {held.text for held in holdout}]


def test_up_to_half_can_be_held_out():
    train = [Example((), (f"answer {at}",), f"question {at}") for at in range(10)]
    assert split_holdout(train, 0) == (train, [])
    assert [len(part) for part in split_holdout(train, 5)] == [5, 5]
    for count in (6, 300):
        with pytest.raises(RadiError, match=f"data.holdout={count} .* data.holdout=1 "):
            split_holdout(train, count)
