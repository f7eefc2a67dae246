"""Hits from a file or a plugin go in, and queries and runs come out."""

import json
import shutil

import pytest
from own_data_support import write_table
from runs_support import training

import radi
from radi.config.bundled import SAMPLE
from radi.data.records import Passage
from radi.registry import RETRIEVERS
from radi.retrieval.base import Query
from radi.retrieval.trec import run_lines

CORPUS = SAMPLE / "corpus.txt"
QUICK = ["eval.metrics=[bleu4]", "eval.protocol=nlg-eval", "retrieval.include_train=false"]
REFERENCE = "The old mill grinds barley in the winter."


def write(path, *rows):
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


@pytest.fixture
def copied(radi_cli, tmp_path):
    """Evaluate the baseline that copies the top hit, and give its records."""

    def evaluate(*keys):
        out = tmp_path / "result"
        result = radi_cli("evaluate", "copy", *QUICK, *keys, "--out", out, "--overwrite")
        assert result.status == 0, result.err
        return list(map(json.loads, (out / "predictions.jsonl").read_text().splitlines()))

    return evaluate


@pytest.fixture
def run(radi_cli, tmp_path):
    queries = write(tmp_path / "q.tsv", radi_cli("queries", "train", "dev", "data.path=sample").out)
    radi_cli("index", CORPUS, "--out", tmp_path / "index")
    options = ["--queries", queries, "--format", "trec", "--top-k", 20]
    return write(tmp_path / "run.trec", radi_cli("search", tmp_path / "index", *options).out)


def test_radis_own_run_gives_the_hits_of_its_search(run, copied):
    keys = ["data.path=sample", f"retrieval.corpus={CORPUS}", "retrieval.top_k=3"]
    searched, read = copied(*keys), copied(*keys, "retrieval.kind=file", f"retrieval.hits={run}")
    texts = CORPUS.read_text().splitlines()
    for ours, theirs in zip(read, searched, strict=True):
        assert ours["passage_ids"] == theirs["passage_ids"]
        assert ours["passage_scores"] == pytest.approx(theirs["passage_scores"])
        numbers = [int(name.removeprefix("corpus.txt:")) for name in ours["passage_ids"]]
        assert ours["passages"] == [texts[number - 1] for number in numbers]
    assert all(len(line.split()) == 6 for line in run.read_text().strip().splitlines())


def test_a_run_trains_on_hits_and_notices_when_they_change(run, radi_cli, tmp_path):
    keys = ["retrieval.kind=file", f"retrieval.hits={run}", "train.steps=2", "eval.every=0"]
    command = training(tmp_path / "trained", *keys)
    assert radi_cli(*command, "--json").json()["source"]["passages_read"] == 2
    run.write_text(run.read_text().partition("\n")[2])
    assert "other contents of retrieval.hits" in radi_cli(*command).refusal()


def test_hits_are_ordered_by_score_filtered_and_cut_to_k(copied, tmp_path):
    data = write(tmp_path / "dev.jsonl", {"id": 7, "concepts": ["mill"], "target": REFERENCE})
    corpus = write(tmp_path / "my corpus.txt", "A mill.", f"Look: {REFERENCE}", "Barley.", "Oats.")
    lines = [f"7 Q0 my%20corpus.txt:{n} 0 {s} x" for n, s in {1: -2, 2: 9, 3: 5, 4: -3}.items()]
    hits = f"retrieval.hits={write(tmp_path / 'run', *lines)}"
    keys = [f"data.path={data}", f"retrieval.corpus={corpus}", "retrieval.top_k=2"]
    (record,) = copied("retrieval.kind=file", hits, *keys)
    assert (record["passages"], record["passage_scores"]) == (["Barley.", "A mill."], [5, -2])


@pytest.mark.parametrize("layout", ["dpr", "fid", "texts", "csv"])
def test_rows_bring_their_own_passages(radi_cli, copied, tmp_path, layout):
    hit = {"id": "12", "title": "Mills", "text": "It grinds barley.", "score": "81.5"}
    row = {"question": "What does the mill grind?", "answers": ["barley"]}
    path = tmp_path / ("dev.csv" if layout == "csv" else "dev.json")
    if layout == "csv":
        write_table(path, [[*row.values(), [hit]]], (*row, "ctxs"))
    elif layout == "dpr":
        path.write_text(json.dumps([row | {"ctxs": [hit]}], indent=4))
    else:
        write(
            path, row | ({"id": 0, "ctxs": [hit]} if layout == "fid" else {"passages": ["Oats."]})
        )
    keys = [f"data.path={path}", "data.task=qa", "eval.metrics=[f1]"]
    (record,) = copied(*keys, "retrieval.kind=file", f"retrieval.hits={path}")
    assert record["passages"] == ["Oats." if layout == "texts" else "Mills\nIt grinds barley."]
    assert layout == "texts" or (record["passage_ids"], record["passage_scores"]) == (
        ["12"],
        [81.5],
    )
    other = radi_cli(
        "evaluate", "copy", *keys, f"retrieval.corpus={CORPUS}", "--out", tmp_path / "x"
    )
    assert "retrieval.kind=file retrieval.hits=" in other.err


def test_concepts_find_their_row_in_any_order(copied, tmp_path):
    row = {"concepts": ["wheel", "mill"], "references": [REFERENCE], "passages": ["A wheel turns."]}
    path = write(tmp_path / "dev.jsonl", row)
    (record,) = copied(f"data.path={path}", "retrieval.kind=file", f"retrieval.hits={path}")
    assert record["prediction"] == "A wheel turns."


def test_a_question_has_its_concepts_in_any_order(copied, tmp_path):
    data = write(tmp_path / "dev.jsonl", {"concepts": ["wheel", "mill"], "target": REFERENCE})
    hits = write(tmp_path / "hits.jsonl", {"question": "wheel mill", "ctxs": [{"text": "A mill."}]})
    (record,) = copied(f"data.path={data}", "retrieval.kind=file", f"retrieval.hits={hits}")
    assert record["prediction"] == "A mill."


def test_a_run_is_tested_against_a_search_of_the_same_corpus(run, radi_cli, tmp_path):
    keys = [*QUICK, "data.path=sample", f"retrieval.corpus={CORPUS}"]
    radi_cli("evaluate", "copy", *keys, "--out", tmp_path / "searched")
    from_file = ["retrieval.kind=file", f"retrieval.hits={run}"]
    radi_cli("evaluate", "copy", *keys, *from_file, "--out", tmp_path / "read")
    folders = (tmp_path / "searched", tmp_path / "read", "--out", tmp_path / "report")
    report = radi_cli("report", *folders, "--json").json()
    assert len(report["rows"]) == 2 and report["warnings"] == []


def test_splits_that_share_ids_never_get_each_others_hits(radi_cli, tmp_path):
    for split, concept in {"train": "mill", "dev": "river"}.items():
        write(tmp_path / f"data/{split}.jsonl", {"id": 1, "concepts": [concept], "target": concept})
    data = f"data.path={tmp_path / 'data'}"
    listed = radi_cli("queries", "train", "dev", data).out.split()
    assert listed[1::2] == ["mill", "river"] and len({*listed[::2], "1"}) == 3
    hits = f"retrieval.hits={write(tmp_path / 'run', '1 Q0 corpus.txt:1 1 2.0 x')}"
    keys = [data, "data.holdout=0", "retrieval.kind=file", hits, f"retrieval.corpus={CORPUS}"]
    refusal = radi_cli("evaluate", "copy", *keys, "--out", tmp_path / "x").refusal()
    assert f"such as {listed[2]}, 'river'" in refusal
    shutil.rmtree(tmp_path / "data")
    write(tmp_path / "data/dev.jsonl", {"id": 1, "concepts": ["river"], "target": "river"})
    assert radi_cli("queries", "dev", data).out == "1\triver\n"


@pytest.mark.parametrize(
    ("line", "corpus", "said"),
    [
        ("7 Q0 corpus.txt:1 1 high x", CORPUS, "line 1: is no line of a TREC run"),
        ("7 Q0 doc9 1 1.0 x", CORPUS, "hits doc9, which is no id in retrieval.corpus"),
        ("7 Q0 corpus.txt:1 1 1.0 x", "", "name them with retrieval.corpus"),
        ({"question": "mill"}, "", 'line 1: expected a list of hits under "ctxs"'),
        ({"question": "mill", "ctxs": [{"id": 3}]}, "", 'hit 1: expected a "text"'),
    ],
)
def test_a_wrong_file_of_hits_is_one_line(radi_cli, tmp_path, line, corpus, said):
    keys = [f"retrieval.hits={write(tmp_path / 'hits', line)}", f"retrieval.corpus={corpus}"]
    keys += ["retrieval.kind=file", "data.path=sample", "--out", tmp_path / "x"]
    assert said in radi_cli("evaluate", "copy", *keys).refusal()


def test_a_plugin_gives_its_top_hits_for_an_id(copied, tmp_path, monkeypatch):
    monkeypatch.setattr(RETRIEVERS, "registered", {})

    @radi.register("retriever", "service")
    class Service(radi.Retriever):
        def hits(self, query, count):
            texts = [REFERENCE, *(f"About {query.text} {n}" for n in range(count - 1))]
            return [radi.Passage(f"{query.id}-{n}", t, score=-n) for n, t in enumerate(texts)]

    data = write(tmp_path / "dev.jsonl", {"id": "a", "concepts": ["mill"], "target": REFERENCE})
    (record,) = copied(f"data.path={data}", "retrieval.kind=service", "retrieval.top_k=2")
    assert record["passages"] == ["About mill 0", "About mill 1"]
    assert (record["passage_ids"], record["passage_scores"]) == (["a-1", "a-2"], [-1, -2])


def test_a_runs_scores_fall_with_its_ranks(radi_cli, tmp_path):
    radi_cli("index", CORPUS, "--out", tmp_path / "index")
    queries = write(tmp_path / "queries.txt", "dog frisbee kitchen knife", "", "cat sofa")
    options = ["--queries", queries, "--format", "trec"]
    rows = [
        line.split() for line in radi_cli("search", tmp_path / "index", *options).out.splitlines()
    ]
    assert {row[0] for row in rows} == {"1", "3"}
    scores = [float(row[4]) for row in rows if row[0] == "1"]
    assert scores == sorted(scores, reverse=True) and len(set(scores)) > 1


def test_hits_whose_scores_rise_are_scored_by_their_ranks():
    hits = [Passage("a", "A dog.", score=1), Passage("b", "A cat.", score=7)]
    assert [line.split()[4] for line in run_lines(Query("1", "dog"), hits, "x")] == ["2", "1"]


def test_queries_may_be_quoted_and_have_no_third_column(radi_cli, tmp_path):
    radi_cli("index", CORPUS, "--out", tmp_path / "index")

    def search(line):
        queries = write(tmp_path / "queries.tsv", line)
        return radi_cli("search", tmp_path / "index", "--queries", queries, "--format", "trec")

    assert search('"q1"\t"dog frisbee"').out == search("q1\tdog frisbee\t").out != ""
    assert "line 1: expected an id, a tab and a query" in search("q1\tdog\ta remark").refusal()
    assert "line 1: expected an id, a tab and a query" in search('"q1"\t""').refusal()


@pytest.mark.parametrize("delimiter", ",;")
def test_queries_in_columns_need_tabs(corpus, build, radi_cli, tmp_path, delimiter):
    index = build(corpus)

    def search(name, *lines):
        return radi_cli("search", index, "--queries", write(tmp_path / name, *lines), "--json")

    lines = f"q1{delimiter}dog", f"q2{delimiter}cat"
    assert f"line 1: has columns parted by '{delimiter}'" in search("q.csv", *lines).refusal()
    assert [row["query"] for row in search("q.txt", *lines).json_lines()] == list(lines)
    assert (
        len(search("q.csv", f'"dog{delimiter} ball"', f'"cat{delimiter} sofa"').json_lines()) == 2
    )
