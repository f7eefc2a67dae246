"""A model that runs as it is received, or says what it needs."""

import shutil

import pytest
from runs_support import SMALL_POINTER, training

import radi
from radi.cli.app import run
from radi.config.bundled import SAMPLE

INPUTS = ["dog frisbee catch", "chef onion knife"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("maker")
    shutil.copytree(SAMPLE, home / "pairs", ignore=shutil.ignore_patterns("qa", "corpus.txt"))
    (home / "captions/more").mkdir(parents=True)
    shutil.copy(SAMPLE / "corpus.txt", home / "captions/more/scenes.txt")
    keys = [f"data.path={home}/pairs", f"retrieval.corpus={home}/captions", "data.limit=40"]
    keys += ["retrieval.include_train=false", "train.steps=2", "eval.every=0", "eval.oracle=true"]
    assert run(training(home / "run", *SMALL_POINTER, *keys)) == 0
    assert run(["index", str(home / "captions"), "--out", str(home / "index")]) == 0
    return home


@pytest.fixture
def sent(home, radi_cli, tmp_path, monkeypatch):
    """Export, move the folder, and take away all that its maker had."""
    away = home.with_name(f"{home.name}-away")

    def send(*options):
        assert radi_cli("export", home / "run", "--out", tmp_path / "made", *options).status == 0
        home.rename(away)
        monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))
        return (tmp_path / "made").rename(tmp_path / "received")

    yield send
    away.rename(home)


def test_the_card_names_a_corpus_that_was_given_by_a_relative_path(home, sent, monkeypatch):
    monkeypatch.chdir(home / "captions")
    card = (sent("retrieval.corpus=more") / "README.md").read_text()
    assert "`retrieval.corpus=PATH`, for `more`" in card


@pytest.mark.parametrize("options", [[], ["--compact"], ["retrieval.index={}/index"]])
def test_with_its_corpus_it_retrieves_and_writes_the_same(home, sent, options):
    before = radi.load(home / "run").records(INPUTS)
    folder = sent("--with-corpus", *(option.format(home) for option in options))
    after = radi.load(folder).records(INPUTS)
    assert before[0]["passage_ids"][0].startswith("scenes.txt:")
    assert [one["passage_ids"] for one in after] == [one["passage_ids"] for one in before]
    assert "--compact" in options or after == before
    assert "On another machine" not in (folder / "README.md").read_text()


@pytest.mark.parametrize("options", [[], ["--compact"]])
def test_without_it_card_and_error_say_what_to_supply(sent, radi_cli, options, monkeypatch):
    folder = sent(*options)
    card = (folder / "README.md").read_text()
    assert (
        "`retrieval.corpus=PATH`, for `captions`" in card
        and "`data.path=PATH`, for `pairs`" in card
    )
    assert "at most: `40`" in card
    monkeypatch.chdir(folder.parent)
    (folder.parent / "captions").mkdir()  # Of the same name, and not the same.
    assert (
        "retrieval.corpus=PATH for its copy of captions"
        in radi_cli("generate", folder, "dog").refusal()
    )
    refusal = radi_cli("evaluate", folder).refusal()
    assert "retrieval.corpus=PATH" in refusal and "data.path=PATH" in refusal
    assert radi.load(folder).generate(["dog run"], passages=[["A dog runs."]])
    supplied = {"retrieval.corpus": "sample", "data.path": "sample", "eval.metrics": ["coverage"]}
    report = radi.evaluate(folder, supplied | {"eval.trace": 0})
    assert report["count"] == 50 and "oracle" not in report
