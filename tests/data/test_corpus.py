import gzip

import pytest
from support import shared

from radi.config.bundled import SAMPLE
from radi.data.corpus import corpus_files, read_numbered_passages, read_passages
from radi.data.records import Passage
from radi.errors import RadiError

DOG, CAT = 'A "dog" runs, fast.', "A cat naps."


def passages(tmp_path, name, text):
    file = tmp_path / name
    file.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return [(number, one.id, one.text) for number, one in read_numbered_passages(file)]


def test_text_is_numbered_by_line(tmp_path):
    assert passages(tmp_path, "a.txt.gz", f"{DOG}\n\n {CAT}\n")[1] == (3, "a.txt.gz:3", CAT)
    assert next(read_passages(tmp_path / "a.txt.gz")) == Passage("a.txt.gz:1", DOG, "a.txt.gz")


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.tsv.gz", f'id\ttext\ttitle\n7\t"A ""dog"" runs, fast."\tDog\n0\t{CAT}\t\n', (2, 3)),
        ("a.tsv", f"7\t{DOG}\tDog\n0\t{CAT}\tText\n", (1, 2)),
        ("a.tsv", f"Pets\n\nText\tID\n{DOG}\t7\nText\tID\n{CAT}\t0", (4, 6)),
        ("a.csv", f'id;text\n7;"A ""dog"" runs, fast."\n0;{CAT}', (2, 3)),
        (
            "a.jsonl",
            f'{{"id": 7, "contents": "A \\"dog\\" runs, fast."}}\n\n{{"_id": 0, "Text": "{CAT}"}}',
            (1, 3),
        ),
        (
            "a.json",
            f'[{{"id": 7, "text": "A \\"dog\\" runs, fast."}}, {{"id": 0, "text": "{CAT}"}}]',
            (1, 2),
        ),
    ],
)
def test_tables_keep_their_own_ids(tmp_path, name, text, lines):
    assert passages(tmp_path, name, text) == [(lines[0], "7", DOG), (lines[1], "0", CAT)]


def test_a_stray_quotation_mark_swallows_no_row(tmp_path):
    texts = ['"Open and', "plain one", 'closed"', '"Hi," she said', '"never closed', "last one"]
    rows = "".join(f"{at}\t{text}\n" for at, text in enumerate(texts))
    assert passages(tmp_path, "a.tsv", rows) == [(n + 1, str(n), t) for n, t in enumerate(texts)]


def test_a_quoted_cell_may_span_lines(tmp_path):
    found = passages(tmp_path, "a.tsv", 'id\ttext\n1\t"two\nlines"\n2\tnext')
    assert found == [(2, "1", "two\nlines"), (4, "2", "next")]


def test_rows_without_text_are_counted(tmp_path, capsys):
    assert passages(tmp_path, "a.jsonl", '{"text": null}\n{"text": "a"}') == [(2, "a.jsonl:2", "a")]
    assert "left out 1 rows" in capsys.readouterr().err


def test_a_folder_gives_its_corpus_files_once_and_sorted(tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ("b.txt", "inner/a.txt", "README.txt", ".hidden"):
        (tmp_path / name).write_text(CAT)
    (tmp_path / "empty.txt").touch()
    found = corpus_files([str(tmp_path / "b.txt"), str(tmp_path)])
    assert found == [tmp_path / "inner/a.txt", tmp_path / "b.txt"]


def test_the_samples_dev_split_is_never_a_corpus():
    assert corpus_files(["sample"]) == corpus_files([str(SAMPLE)]) == [SAMPLE / "corpus.txt"]


def test_checking_a_corpus_reads_only_its_start(tmp_path):
    file = tmp_path / "a.txt.gz"
    file.write_bytes(gzip.compress(b"A cat naps.\n" * 100_000)[:-9])
    assert corpus_files([str(file)]) == [file]
    with pytest.raises(RadiError, match="truncated gzip"):
        list(read_passages(file))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", None, "does not exist"),
        ("a.txt", " \n\n", "has no text"),
        ("a.tsv", "id\ttext\ttitle\n1\t\tDog\n", "has no text"),
        ("a.tsv", "id\ttitle\n1\tDog\n", "no header with a column named text"),
        ("a.tsv", "id\ttext\nlonely\n", "line 2: expected the columns id, text"),
        ("a.jsonl", '{"title": "Dog"}', 'line 1: expected a string in "text"'),
        ("a.zip", "PK", "not a corpus format"),
    ],
)
def test_an_unusable_corpus_is_refused(tmp_path, name, text, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(RadiError, match=message):
        corpus_files([str(tmp_path / name)])


def test_a_real_corpus_file_loses_no_line():
    assert sum(1 for _ in read_passages(shared("data/corpus/coco.txt.gz"))) == 61_594
