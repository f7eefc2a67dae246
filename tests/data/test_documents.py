import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.data.documents import chunks
from radi.errors import RadiError
from radi.retrieval.corpora import file_corpus


def read(*paths, characters=2000):
    return list(file_corpus([str(path) for path in paths], characters).read())


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(alphabet='abAB .!?"\n\u3002', max_size=120), st.integers(1, 40))
def test_chunks_fit_and_lose_only_space(text, characters):
    pieces = chunks(text, characters)
    assert all(0 < len(piece) <= characters and piece == piece.strip() for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    if "\u3002" not in text and all(len(word) <= characters for word in text.split()):
        assert " ".join(pieces).split() == text.split()


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("The mill is old. It has four sails.", ["The mill is old.", "It has four sails."]),
        ("No. The mill has four wooden sails.", ["No. The mill has four", "wooden sails."]),
        ("It was built by J. Smith in 1902.", ["It was built by J. Smith", "in 1902."]),
        ("# The old mill\n\nIt has four sails.", ["# The old mill", "It has four sails."]),
        ("x" * 30, ["x" * 24, "x" * 6]),
    ],
)
def test_a_chunk_ends_with_a_sentence_where_it_can(text, pieces):
    assert chunks(text, 24) == pieces


def test_a_folder_of_own_files(tmp_path, capsys):
    (tmp_path / "a/.git").mkdir(parents=True)
    (tmp_path / "README.md").write_text("# Mill\n\nIt has\nfour sails.")
    (tmp_path / "a/notes.txt").write_bytes("Caf\u00e9 one.\r\nTwo.".encode("utf-16"))
    (tmp_path / "notes.txt.gz").write_bytes(gzip.compress(b'{"not": JSON, but text'))
    (tmp_path / "a/.git/x.txt").write_text("hidden")
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "package.json").write_text('{"name": "x"}')
    (tmp_path / "prices.csv").write_text("item,price\nsail,4\n")
    (tmp_path / "scan.png").write_bytes(b"PNG\0")
    assert [(p.source, p.text) for p in read(tmp_path)] == [
        ("README.md", "# Mill\n\nIt has\nfour sails."),
        ("a/notes.txt", "Caf\u00e9 one.\nTwo."),
        ("notes.txt.gz", '{"not": JSON, but text'),
    ]
    assert "left out 3 file(s)" in capsys.readouterr().err
    (tmp_path / "scan.pdf").write_bytes(b"%PDF\0")
    with pytest.raises(RadiError, match=r"1 of its documents, such as scan\.pdf"):
        read(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        {"Mill": ["It is old.", " It grinds."]},
        [{"title": "Mill", "text": "It is old. It grinds."}],
        [{"title": "Mill", "body": "It is old. It grinds.", "url": "u"}, {"body": None}],
        {"id": 7, "contents": "Mill\nIt is old. It grinds."},
    ],
    ids=["HotpotQA", "MuSiQue", "MultiHop-RAG", "FlashRAG"],
)
def test_published_corpus_layouts(tmp_path, content):
    (file := tmp_path / "corpus.json").write_text(json.dumps(content))
    assert [passage.text for passage in read(file)] == ["Mill\nIt is old. It grinds."]


def test_chunk_size_decides_passages_and_fingerprint(tmp_path):
    (file := tmp_path / "mill.txt").write_text("The mill is old. It has\nfour sails.")
    assert [p.id for p in read(file, characters=24)] == ["mill.txt#1", "mill.txt#2"]
    assert [p.id for p in read(file, characters=None)] == ["mill.txt:1", "mill.txt:2"]
    assert len({file_corpus([str(file)], size).fingerprint for size in (None, 24, 25)}) == 3


def test_a_damaged_file_is_not_passed_over(tmp_path):
    (tmp_path / "good.txt").write_text("Fine.")
    (tmp_path / "cut.json").write_text('[{"text": "one"}, {"te')
    with pytest.raises(RadiError, match=r"cut\.json, line \d"):
        read(tmp_path)


def test_index_and_search_chunks(tmp_path, radi_cli):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/mill.md").write_text("The mill is old. It has four sails.")
    built = radi_cli("index", tmp_path / "docs", "--out", tmp_path / "i", "--chunk-characters=24")
    assert "2 passages" in built.out
    (hit,) = radi_cli("search", tmp_path / "i", "sails", "--json").json()["hits"]
    assert (hit["id"], hit["text"]) == ("mill.md#2", "It has four sails.")
