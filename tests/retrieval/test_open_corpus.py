"""`radi setup corpus`, against a server on loopback that holds small stand-ins."""

import gzip
import hashlib
import re
from types import SimpleNamespace

import pytest
import yaml
from download_support import serving_files
from support import ROOT

from radi.data.corpus import corpus_files, open_corpus_folder
from radi.data.documents import document_files
from radi.errors import RadiError
from radi.retrieval import open_corpus

WORDNET = """
1-n:
  definition: [not any at all, a second sense]
  example:
  - no dog came
  - {source: A poet, text: all is no more}
  members: [no, none]
2-n:
  definition: [a tame animal]
  members: [dog]
"""
FILES = {
    "Flickr30k captions": {
        "b.en.gz": gzip.compress("A  dog runs.\nToo short …\nA café is open.\n".encode()),
        "a.en.gz": gzip.compress(b"a dog RUNS\nA cat sleeps.\n"),
    },
    "ComVE": {
        "ALL data/train.csv": b"Correct Statement,Incorrect Statement\r\n"
        b'"He drinks milk,\r\nthen tea.",He drinks stones.\r\nA cat sleeps!,A cat flies.\r\n'
    },
    "e-CARE": {
        "train.jsonl": b'{"cause": "It rains hard.", "effect": "Tom gets wet.", '
        b'"conceptual_explanation": "Rain is water."}\n'
    },
    "Open English Wordnet": {"noun.yaml": WORDNET.encode()},
}
CORPUS = {
    "flickr30k": "A dog runs.\nA café is open.\nA cat sleeps.\n",
    "comve": "He drinks milk, then tea.\n",
    "ecare": "It rains hard.\nTom gets wet.\nRain is water.\n",
    "wordnet_examples": "no dog came\nall is no more\n",
    "wordnet_glosses": "no: not any at all\ndog: a tame animal\n",
}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The real data sets, with the files above pinned in place of theirs."""
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    pins = yaml.safe_load(open_corpus.PINS.read_bytes())
    for source in pins:
        source["files"] = {path: sha256(data) for path, data in FILES[source["name"]].items()}
        for name, part in source["parts"].items():
            part.update(lines=CORPUS[name].count("\n"), sha256=sha256(CORPUS[name].encode()))
        for path, data in FILES[source["name"]].items():
            file = tmp_path / "mirror" / source["repository"] / source["commit"] / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
    monkeypatch.setattr(open_corpus, "PINS", tmp_path / "pins.yaml")
    open_corpus.PINS.write_text(yaml.safe_dump(pins, sort_keys=False))
    return tmp_path / "mirror"


@pytest.fixture
def server(mirror, monkeypatch):
    with serving_files(mirror, monkeypatch) as running:
        monkeypatch.setattr(open_corpus, "GITHUB", running.url)
        yield running


def installed():
    return {
        file.name.removesuffix(".txt.gz"): gzip.decompress(file.read_bytes()).decode()
        for file in open_corpus_folder().iterdir()
    }


def left_behind():
    """The names of all files in the cache but its lock."""
    found = open_corpus_folder().parent.rglob("*")
    return {file.name for file in found if file.is_file() and file.suffix != ".lock"}


def test_it_makes_the_corpus_and_prints_each_licence(radi_cli, server):
    result = radi_cli("setup", "corpus")
    assert (result.status, installed()) == (0, CORPUS)
    assert left_behind() == {f"{name}.txt.gz" for name in CORPUS}
    for source in open_corpus.sources():
        assert source.makers in result.out and f"Licence: {source.licence}" in result.out
    assert "11 sentences" in result.out


def test_a_second_run_fetches_nothing(radi_cli, server):
    radi_cli("setup", "corpus")
    assert len(server.asked) == 5
    report = radi_cli("setup", "corpus", "--json").json()
    assert (report["folder"], report["passages"]) == (str(open_corpus_folder()), 11)
    assert "non-commercial" in report["sources"][0]["licence"]
    assert len(server.asked) == 5


def test_damage_is_mended_to_the_same_bytes(radi_cli, server):
    radi_cli("setup", "corpus")
    file = open_corpus_folder() / "ecare.txt.gz"
    before = file.read_bytes()
    assert before[3:8] == bytes(5)  # The header has neither a name nor a time.
    file.write_bytes(before[:20])
    assert radi_cli("setup", "corpus").status == 0
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("changed", "SHA-256"), ("absent", "HTTP 404"), ("cut short", "radi setup corpus")],
)
def test_a_bad_download_is_not_kept_and_the_good_ones_are(radi_cli, server, mirror, fault, reason):
    (file,) = mirror.rglob("train.jsonl")
    good = file.read_bytes()
    if fault == "changed":
        file.write_bytes(good.replace(b"Tom", b"Tim"))
    elif fault == "absent":
        file.unlink()
    else:
        server.cut_short = (file.name,)
    refusal = radi_cli("setup", "corpus").refusal()
    assert reason in refusal and file.name in refusal and "--from" in refusal
    assert left_behind() == {"a.en.gz", "b.en.gz", "train.csv"}

    file.write_bytes(good)
    server.cut_short, server.asked = (), []
    assert radi_cli("setup", "corpus").status == 0
    assert (installed(), len(server.asked)) == (CORPUS, 2)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=taken.append))
    return taken


def test_a_busy_server_is_asked_again_when_it_says(radi_cli, server, pauses):
    server.faults = [429, None, 503, 502, None, "hang up", None, "cut"]
    result = radi_cli("setup", "corpus")
    assert (result.status, installed()) == (0, CORPUS)
    assert (len(server.asked), pauses) == (5 + 5, [7, 2])
    assert "a pause of 7 s (HTTP 429)" in result.err


def test_a_server_that_stays_down_is_given_up(radi_cli, server, pauses):
    server.faults = [503] * 100
    assert "HTTP 503" in radi_cli("setup", "corpus").refusal()
    assert pauses == [2, 4, 8, 16]


def test_an_interruption_leaves_no_corpus(radi_cli, server, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setitem(open_corpus._READERS, "wordnet_glosses", interrupt)
        assert radi_cli("setup", "corpus").status == 130
    assert not any(name.endswith(".txt.gz") for name in left_behind())
    assert radi_cli("setup", "corpus").status == 0
    assert (installed(), len(server.asked)) == (CORPUS, 5)


def test_another_result_than_the_pinned_one_is_not_installed(radi_cli, server, monkeypatch):
    monkeypatch.setattr(open_corpus, "_FEWEST_WORDS", 1)
    result = radi_cli("setup", "corpus")
    assert result.status == 2 and "another corpus" in result.err
    assert not open_corpus_folder().exists()


def test_from_a_mirrors_address(radi_cli, server, monkeypatch):
    monkeypatch.setattr(open_corpus, "GITHUB", f"{server.url}/absent")
    assert radi_cli("setup", "corpus", "--from", f"{server.url}/").status == 0
    assert installed() == CORPUS


def test_from_a_folder(radi_cli, server, mirror):
    command = ("setup", "corpus", "--from", mirror)
    (file,) = mirror.rglob("noun.yaml")
    file.unlink()
    assert "lacks" in radi_cli(*command).refusal()
    file.write_text("other")
    assert "checksum" in radi_cli(*command).refusal()
    assert "neither a folder" in radi_cli("setup", "corpus", "--from", file).refusal()
    file.write_text(WORDNET)
    assert radi_cli(*command).status == 0
    assert (installed(), server.asked) == (CORPUS, [])


def test_open_names_the_corpus_once_it_is_set_up(radi_cli, server):
    for files in (corpus_files, document_files):
        with pytest.raises(RadiError, match="run 'radi setup corpus'"):
            files(["open"])
    radi_cli("setup", "corpus")
    assert radi_cli("index", "open", "--out", "index", "--json").json()["passages"] == 11
    assert "Rain is water." in radi_cli("search", "index", "water").out
    assert "within" in radi_cli("index", "open", "--out", open_corpus_folder() / "x").refusal()


def test_the_users_own_open_comes_first(radi_cli, server, tmp_path):
    (tmp_path / "open").write_text("A line of mine.\n")
    assert str(open_corpus_folder()) in radi_cli("setup", "corpus").err
    assert [file.resolve() for file in corpus_files(["open"])] == [(tmp_path / "open").resolve()]


def test_the_real_pins_are_whole_and_documented():
    page = (ROOT / "docs/retrieval.md").read_text("utf-8")
    for source in open_corpus.sources():
        assert re.fullmatch("[0-9a-f]{40}", source.commit)
        assert all(re.fullmatch("[0-9a-f]{64}", digest) for digest in source.files.values())
        assert source.repository in page
        assert all(f"{part.lines:,}" in page for part in source.parts.values())
