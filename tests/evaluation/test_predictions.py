import csv
import io
import json
import os
from contextlib import suppress

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.data.predictions import read_predictions
from radi.data.records import Example
from radi.errors import RadiError

EXAMPLES = [Example((name, "run"), ("One.", "Two.")) for name in ("dog", "cat", "fox")]
SENTENCES = ["A dog runs, fast.", "", "A fox runs."]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predictions")

    def call(name, text):
        (folder / name).write_bytes(text.encode())
        return read_predictions(folder / name, EXAMPLES)

    return call


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(SENTENCES, indent=1)),
        ("a.json", json.dumps([{"Prediction": text} for text in SENTENCES])),
        ("a.jsonl", "\n".join(json.dumps({"output": text}) for text in SENTENCES)),
        ("a.csv", 'prediction\n"A dog runs, fast."\n""\nA fox runs.\n\n'),
        (
            "a.csv",
            "Run 3\r\nConcepts;Pred\r\ndog run;A dog runs, fast.\r\n;\r\nrun cat;\r\n;A fox runs.",
        ),
        ("a.tsv", "\thypothesis\n0\tA dog runs, fast.\n1\t\n2\tA fox runs.\n"),
        ("a.tsv", "\n".join(SENTENCES)),
    ],
)
def test_an_empty_prediction_keeps_its_place_in_every_layout(read, name, text):
    assert read(name, text).sentences == SENTENCES


def test_parquet_is_read_with_its_passages(tmp_path):
    table = pyarrow.table({"Prediction": SENTENCES, "passages": [["a", "b"], None, []]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    system = read_predictions(tmp_path / "a.parquet", EXAMPLES)
    assert (system.sentences, list(map(len, system.passages))) == (SENTENCES, [2, 0, 0])


def test_a_table_keeps_the_passages_and_the_unfiltered_mark(read):
    system = read("a.csv", "prediction,passages,unfiltered\n" + "x,\"['a', 'b']\",True\n" * 3)
    assert [passage.text for passage in system.passages[2]] == ["a", "b"]
    assert system.unfiltered


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "dog run\ta\ncat run\tb\nfox run\tc", "no header with a column named prediction"),
        ("a.csv", "concepts,prediction\ndog run,a\nfox run,b\ncat run,c", "line 3: the concepts"),
        ("a.csv", "prediction\na\nb, c\nd", "line 3: 2 cells where 1"),
        ("a.xlsx", "", "no format that radi reads"),
    ],
)
def test_a_doubtful_table_is_refused(read, name, text, message):
    with pytest.raises(RadiError, match=message):
        read(name, text)


def test_a_file_written_under_a_limit_is_named_as_such(tmp_path):
    path = tmp_path / "predictions.jsonl"

    def refusal(examples):
        rows = [{"concepts": one.concepts, "prediction": "x"} for one in examples]
        path.write_text("\n".join(map(json.dumps, rows)))
        with pytest.raises(RadiError) as error:
            read_predictions(path, EXAMPLES)
        return str(error.value)

    assert "first 2 of 3 examples, as eval.limit=2 writes them" in refusal(EXAMPLES[:2])
    assert "eval.limit" not in refusal(EXAMPLES[1:])
    assert "eval.limit" not in refusal([Example()] * 2)
    (tmp_path / "metrics.json").write_text('{"settings": {"eval": {"limit": 2}}}')
    assert "eval.limit=2" in refusal([Example()] * 2)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("ab ,;\"'\n\u00e9"), min_size=3, max_size=3),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_wrote_comes_back(read, sentences, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("id", "prediction"), *enumerate(sentences)])
    assert read("a.csv", text.getvalue()).sentences == sentences


PIECES = ['"a"', "null", "[1]", "['a']", '{"prediction":', ',"concepts":', ',"passages":']


@settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("RADI_FUZZ", "200")))
@given(
    st.sampled_from(["", "prediction\n", "concepts,prediction,passages\n", "\tprediction\t\n"]),
    st.lists(st.sampled_from([*PIECES, *'\n\n\n\r\t,;"[]{} a']), max_size=14).map("".join),
    st.sampled_from(["a.csv", "a.tsv", "a.jsonl", "a.txt"]),
)
def test_any_text_gives_a_sentence_for_each_example_or_a_refusal(read, start, rest, name):
    with suppress(RadiError):
        assert [type(one) for one in read(name, start + rest).sentences] == [str] * len(EXAMPLES)
