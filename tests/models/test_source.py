import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi import RadiError
from radi.data.records import Example
from radi.models.source import fit_source

CONCEPTS = Example(concepts=("a", "b"))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("xyz", min_size=1, max_size=9), max_size=6), st.integers(2, 30))
def test_truncation_keeps_the_concepts_and_the_first_passages(passages, room):
    query, kept, truncated = fit_source(CONCEPTS, "ab", passages, room, separator=1)
    kept = ["".join(passage) for passage in kept]
    assert query == ["a", "b"]
    assert 2 + sum(len(passage) + 1 for passage in kept) <= room
    assert truncated == (kept != passages)
    assert kept == passages[: len(kept)] or (len(kept) == 1 and passages[0].startswith(kept[0]))


def test_concepts_that_do_not_fit_are_refused_but_free_text_is_cut():
    with pytest.raises(RadiError, match=r"model\.source_length"):
        fit_source(CONCEPTS, "abc", [], 2)
    assert fit_source(Example(text="abc"), "abc", ["x"], 2) == (["a", "b"], [], True)
