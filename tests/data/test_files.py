import codecs
import gzip
import os
import shutil
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.data.corpus import read_passages
from radi.data.datasets import load_split
from radi.data.files import MAX_NESTING, read_json_lines
from radi.errors import RadiError
from radi.reading import MAX_LINE, read_lines, read_text

LINES = ["A caf\u00e9 \u201copens\u201d.", "", "  spaces stay ", "last"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]

POLISH = "\u017b\u00f3\u0142ta \u0142\u00f3d\u017a p\u0142ynie w "
POLISH += "d\u00f3\u0142 rzeki, a m\u0105\u017c wci\u0105\u017c ci\u0105gnie "
POLISH += "sie\u0107 pe\u0142n\u0105 \u015bledzi."


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="donn\u00e9es 1.txt"):
        (folder / name).write_bytes(content)
        return folder / name

    return save


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_way_of_saving_gives_the_same_lines(saved, encoding, end):
    for text in (end.join(LINES), end.join(LINES) + end):
        assert list(read_lines(saved(text.encode(encoding)))) == LINES
        assert read_text(saved(gzip.compress(text.encode(encoding)))) == "\n".join(LINES) + "\n"


@pytest.mark.parametrize(
    "text", ["5 °C ± 2 µm ½", "It costs £20 or €25.", "Þórður átti eðlu", "¿Qué añadió?", "Größe"]
)
def test_western_text_reads_as_windows_1252(saved, text):
    assert list(read_lines(saved(text.encode("cp1252")))) == [text]


def test_a_download_that_a_browser_unpacked_is_read(saved):
    assert list(read_lines(saved(b"A mill.\n", "corpus.txt.gz"))) == ["A mill."]


def test_only_a_line_end_splits_a_line(saved):
    line = "a\u2028b\u2029c\vd\fe\x1cf\x85g\rh"
    assert list(read_lines(saved(f"{line}\n\n".encode()))) == [line, ""]
    assert list(read_lines(saved(b""))) == []


def test_joined_files_may_differ_in_encoding(saved):
    content = b"plain\n" * 20_000 + "\u00e9\n".encode("cp1252") + "\u00e9\n".encode("utf-8-sig")
    assert list(read_lines(saved(content)))[-3:] == ["plain", "\u00e9", "\u00e9"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"))),
    st.sampled_from(["utf-8", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.one_of(st.integers(32_750, 32_770), st.integers(65_520, 65_540)),
)
def test_lines_come_back_across_block_borders(saved, lines, encoding, end, padding):
    lines = ["x" * padding, *lines]
    assert list(read_lines(saved("".join(one + end for one in lines).encode(encoding)))) == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a line\n" * 100)[:-9], "truncated gzip"),
        (gzip.compress(b"a line\n")[:-8] + b"12345678", "damaged gzip"),
        (b"text\nmore text\x00\x01 of a program", "line 2: binary"),
        ("ok\n\u0441\u043e\u0431\u0430\u043a\u0430".encode("cp1251"), "line 2: neither UTF-8"),
        (POLISH.encode("cp1250"), "may be cp1250"),
        (codecs.BOM_UTF16_LE + b"a\x00b", "cut-off utf-16"),
    ],
    ids=["truncated", "damaged", "binary", "cyrillic", "polish", "odd"],
)
def test_an_unreadable_file_is_named_with_the_cause(saved, content, message):
    with pytest.raises(RadiError, match=f"1.txt.*{message}"):
        list(read_lines(saved(content)))


def test_a_missing_file_a_folder_and_a_pipe_are_refused(tmp_path):
    with pytest.raises(RadiError, match="does not exist"):
        read_text(tmp_path / "none")
    with pytest.raises(RadiError, match="is a folder"):
        read_text(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(RadiError, match="cannot be read twice"):
        load_split(str(tmp_path / "pipe"), "dev")


def test_the_line_limit_is_exact(saved):
    assert len(next(read_lines(saved(b"x" * MAX_LINE + b"\n")))) == MAX_LINE
    with pytest.raises(RadiError, match="line 2: over 10,000,000"):
        list(read_lines(saved(b"ok\n" + b"x" * (MAX_LINE + 1) + b"\n")))


def test_a_whole_text_has_a_limit(saved):
    with pytest.raises(RadiError, match="over 100 characters"):
        read_text(saved(b"a\n" * 60), limit=100)


def test_json_lines_carry_their_line_numbers(saved):
    path = saved(b'{"a": 1}\n\n \n["\\ud83d\\ude00"]\n')
    assert list(read_json_lines(path)) == [(1, {"a": 1}), (4, ["\U0001f600"])]
    assert len(list(read_json_lines(saved(b"[" * MAX_NESTING + b"]" * MAX_NESTING)))) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"a": }', "line 2, column 7: not valid JSON"),
        (b'{"a": "b', "line 2.*if the file is truncated"),
        (b'{"a": 1, }', "line 2.*a trailing comma"),
        (b"```", "line 2.*a Markdown fence"),
        (b"// mine", "line 2.*a comment"),
        (b"[" * 101 + b"]" * 101, "line 2: JSON nested over 100"),
        (b"[" * 100_000, "line 2: JSON nested over 100"),
        (b'"\\ud83d"', "line 2: unusable"),
    ],
    ids=["broken", "cut", "comma", "fence", "comment", "deep", "bottomless", "half a character"],
)
def test_bad_json_is_refused_at_its_line(saved, line, message):
    with pytest.raises(RadiError, match=message):
        list(read_json_lines(saved(b"{}\n" + line)))


PIECES = [
    *(b"source", b"target", b"concepts", b"references", b"id", b"text", b"a dog", b"null", b"1"),
    *(b'{"concepts":', b'{"text":', b',"references":', b'"a"', b"['a']", b"\r\n", b"\xff\xfe"),
    *(bytes([byte]) for byte in b'\n\n\r\t,;""[]{} \0\xe9\x81'),
]


@settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("RADI_FUZZ", "500")))
@given(
    st.sampled_from(
        [b"", b"source,target\n", b"id\ttext\n", b"concepts\treferences\n", b"\x1f\x8b"]
    ),
    st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join),
    st.sampled_from(["a.csv", "a.tsv", "a.jsonl", "a.txt"]),
)
def test_any_bytes_give_usable_records_or_a_refusal(saved, start, rest, name):
    path = saved(start + rest, name)
    with suppress(RadiError):
        assert all(example.query for example in load_split(str(path), "dev"))
    with suppress(RadiError):
        assert all(passage.id and passage.text for passage in read_passages(path))


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ("\u017b\u00f3\u0142ta \u0142\u00f3d\u017a p\u0142ynie", "cp1250"),
        ("D\u00edt\u011b \u010dte knihu", "cp1250"),
        ("Bal\u0131k\u00e7\u0131 \u015fark\u0131 s\u00f6yl\u00fcyor", "cp1254"),
        ("A café opens.", "mac-roman"),
        ("Größe und Übung", "mac-roman"),
    ],
)
def test_a_few_words_in_another_code_page_are_refused(saved, text, page):
    with pytest.raises(RadiError, match=f"line 1: .* may be {page}; save it as UTF-8"):
        list(read_lines(saved(text.encode(page))))


def test_a_code_page_that_cannot_be_told_from_windows_1252_is_named(saved, capsys):
    list(read_lines(saved("\u0130stanbul güzel bir \u015fehir".encode("cp1254"), "city.txt")))
    assert "city.txt is read as Windows-1252, but may be cp1254" in capsys.readouterr().err


@pytest.mark.parametrize(("form", "kind"), [("gztar", "tar"), ("zip", "zip"), ("xztar", "xz")])
def test_an_archive_is_named_whatever_its_name(tmp_path, form, kind):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jsonl").write_text('{"text": "A mill."}')
    packed = shutil.make_archive(tmp_path / "packed", form, tmp_path / "in")
    path = (tmp_path / packed).rename(tmp_path / "corpus.jsonl.gz")
    with pytest.raises(RadiError, match=f"is .*{kind}.*; unpack it first"):
        list(read_passages(path))
