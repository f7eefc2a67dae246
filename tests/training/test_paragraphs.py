import gzip
import pickle
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.data.paragraphs import Paragraphs
from radi.errors import RadiError

LINE = "a café by the river serves bread and soup to all."  # With a space, 50 characters.


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def texts(paragraphs):
    return [example.text for example in paragraphs]


def test_short_lines_join_up_to_a_blank_line_and_never_across_files(tmp_path):
    first = written(tmp_path / "a.txt", "Title\n\n" + f"{LINE}\n" * 4 + "\n" + f"{LINE}\n" * 14)
    second = tmp_path / "b.txt.gz"
    second.write_bytes(gzip.compress(b"The  end.\r\n"))
    paragraphs = Paragraphs([first, second])
    expected = [" ".join(["Title", *[LINE] * 4]), " ".join([LINE] * 13), LINE, "The end."]
    assert texts(paragraphs) == expected
    assert (paragraphs[-1].text, texts(paragraphs[1::2])) == (expected[-1], expected[1::2])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["", " ", "dog ", "犬", "a b\t"]), st.integers(1, 2500))))
def test_no_text_is_lost_and_no_paragraph_is_empty_or_too_long(tmp_path_factory, lines):
    text = "start\n" + "\n".join(unit * count for unit, count in lines)
    found = texts(Paragraphs([written(tmp_path_factory.mktemp("text") / "a.txt", text)]))
    assert "".join("".join(found).split()) == "".join(text.split())
    assert all(0 < len(paragraph) <= 2000 for paragraph in found)


def test_memory_stays_flat_and_workers_get_a_small_copy(tmp_path):
    path = written(tmp_path / "a.txt", "".join(f"{n} {LINE * 13}\n" for n in range(10_000)))
    tracemalloc.start()
    paragraphs = Paragraphs([path])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4
    sent = pickle.dumps(paragraphs)
    del paragraphs
    assert len(sent) < 1000
    assert pickle.loads(sent)[9876].text == f"9876 {LINE * 13}"


def test_the_cache_follows_the_text_and_is_rebuilt_when_torn(tmp_path, monkeypatch):
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))
    path = written(tmp_path / "a.txt", LINE)
    Paragraphs([path])
    [cache] = (tmp_path / "cache").rglob("*.bin")
    built = cache.stat().st_ino
    assert (texts(Paragraphs([path])), cache.stat().st_ino) == ([LINE], built)
    cache.write_bytes(cache.read_bytes()[:-5])
    assert texts(Paragraphs([path])) == [LINE]
    changed = Paragraphs([written(path, "Other text.")])
    assert texts(changed) == ["Other text."]


def test_missing_and_empty_files_are_named(tmp_path):
    with pytest.raises(RadiError, match=r"absent\.txt: No such file"):
        Paragraphs([tmp_path / "absent.txt"])
    with pytest.raises(RadiError, match=r"blank\.txt: holds no text"):
        Paragraphs([written(tmp_path / "blank.txt", "\n \n")])
