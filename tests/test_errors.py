import pytest

from radi.errors import RadiError, import_extra


@pytest.mark.parametrize(
    ("extra", "remedy"),
    [
        ("lora", "for the lora extra, run: pip install 'peft>="),
        ("lucene", "(Python 3.11 or later), run: pip install 'pyserini>="),
    ],
)
def test_a_missing_extra_gives_a_line_that_needs_no_clone(extra, remedy):
    with pytest.raises(RadiError) as refusal:
        import_extra("no_such_module", extra)
    assert remedy in str(refusal.value)
