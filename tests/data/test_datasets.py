import csv
import json
from collections import Counter
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import shared

from radi.config.bundled import SAMPLE
from radi.config.data import DataConfig
from radi.data.cells import parse_concepts
from radi.data.datasets import available_splits, data_name, input_lines_per_example, load_split
from radi.data.records import Example
from radi.errors import RadiError

SETS = [
    Example(("dog", "catch"), ("A dog catches it. ", "Dogs  catch, too.")),
    Example(("cat", "nap"), ("A cat naps.",)),
]
PAIRS = [Example((), ("Salut, toi",), "Hi, You"), Example((), ("Merci",), "Thanks")]


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return str(folder)


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        *("dog catch", " Dog,  CATCH ", "dog_N#catch_V", "dog;catch,", "dog | catch"),
        *("['dog', 'catch']", "('dog', 'catch')", "\u201cdog\u201d\uff0c\u2018catch\u2019"),
    ],
)
def test_concepts_in_any_spelling(text):
    assert parse_concepts(text) == ("dog", "catch")


FLAT = [(at, one.concepts, text) for at, one in enumerate(SETS) for text in one.references]
HUB_ROWS = [{"concept_set_idx": at, "concepts": c, "target": text} for at, c, text in FLAT]
CONCEPT_FILES = {
    "own": {
        "dev.jsonl": json_lines(
            *({"Concepts": e.concepts, "references": e.references} for e in SETS)
        )
    },
    "official": {
        "x.dev.jsonl": json_lines(
            *({"concept_set": "_N#".join(e.concepts) + "_V", "scene": e.references} for e in SETS)
        )
    },
    "rows": {"x_validation.json": json.dumps(HUB_ROWS)},
    "indented rows": {"val.json": json.dumps(HUB_ROWS, indent=2)},
    "parallel": {
        "dev.src_alpha.txt": "dog catch\ndog catch\ncat nap",
        "dev.tgt.txt": "".join(text + "\n" for *_, text in FLAT) + "\n",
    },
    "spreadsheet": {
        "Dev.CSV": "Our sets\r\n;\r\nConcept Set;Target\r\ndog, catch;A dog catches it. \r\n"
        "dog, catch;Dogs  catch, too.\r\n;\r\ncat, nap;A cat naps.\r\n"
    },
    "pandas": {
        "dev.tsv": "\tconcepts\treferences\n"
        + "".join(f"0\t{list(e.concepts)}\t{list(e.references)}\n" for e in SETS)
    },
}


@pytest.mark.parametrize("layout", CONCEPT_FILES)
def test_every_layout_gives_the_same_sets_by_folder_and_by_file(tmp_path, layout):
    folder = write(tmp_path, CONCEPT_FILES[layout])
    assert [replace(one, id="") for one in load_split(folder, "dev")] == SETS
    assert available_splits(folder) == ["dev"]
    for file in tmp_path.iterdir():
        assert load_split(str(file), "train") == load_split(folder, "dev")


@pytest.mark.parametrize(
    "files",
    [
        {"train.src": "Hi, You\n\nThanks\n", "train.tgt": "Salut, toi\n\nMerci"},
        {"train.source": "Hi, You\nThanks\n", "train.target": "Salut, toi\nMerci\n"},
        {"train.csv": 'target, source\n"Salut, toi", "Hi, You"\ntarget,source\nMerci,Thanks'},
        {"train.tsv": "Input\tOutput\nHi, You\tSalut, toi\nThanks\tMerci\n"},
        {"train.jsonl": json_lines(*({"src": e.text, "tgt": e.references[0]} for e in PAIRS))},
    ],
)
def test_a_free_text_source_has_no_concepts(tmp_path, files):
    assert load_split(write(tmp_path, files), "train") == PAIRS


def test_columns_can_be_named_and_test_needs_no_target(tmp_path):
    files = {"train.tsv": "source\tEN\tFR\nweb\tHi, You\tSalut, toi\nweb\tThanks\tMerci"}
    folder = write(tmp_path, {**files, "test.tsv": "en\nHi, You\nHi, You\n"})
    columns = {"source_column": "en", "target_column": "FR"}
    assert load_split(folder, "train", **columns) == PAIRS
    assert load_split(folder, "test", **columns) == [Example(text="Hi, You")]
    assert input_lines_per_example(DataConfig(path=folder, **columns), "test") == [2]
    with pytest.raises(RadiError, match=r"no column named de; set data\.target_column .*'fr'"):
        load_split(folder, "train", source_column="en", target_column="de")


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("ab ,;\"'\né", min_size=1).filter(str.strip), min_size=1),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_wrote_comes_back(tmp_path_factory, targets, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([("source", "target"), *enumerate(targets)])
    assert [one.references for one in load_split(str(path), "dev")] == [(t,) for t in targets]


def test_the_index_defines_the_sets(tmp_path):
    files = {"dev.src_alpha": "a b\na b\nb a", "dev.tgt": "x\ny\nz", "dev.index": "0\n1\n1"}
    examples = load_split(write(tmp_path, files), "dev")
    assert [one.references for one in examples] == [("x",), ("y", "z")]


def test_parquet_shards_are_read_in_order_and_must_be_whole(tmp_path):
    (tmp_path / "data").mkdir()
    shards = [tmp_path / f"data/train-0000{at}-of-00002.parquet" for at in (0, 1)]
    for shard, rows in zip(shards, (HUB_ROWS[:1], HUB_ROWS[1:]), strict=True):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), shard)
    assert load_split(str(tmp_path), "train") == SETS
    shards[1].write_bytes(shards[1].read_bytes()[:-20])
    with pytest.raises(RadiError, match="truncated or not Parquet"):
        load_split(str(tmp_path), "train")
    shards[1].unlink()
    with pytest.raises(RadiError, match="one of 2 parts"):
        load_split(str(tmp_path), "train")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"dev.csv": "source,target\na,b"}, "has no train split; add train.jsonl"),
        ({"train.csv": "", "train.jsonl": ""}, "more than once"),
        ({"train.csv": "\n"}, "has no examples"),
        ({"train.csv": "a,b\nc,d"}, "no header.*data.source_column"),
        ({"train.csv": "source,target,target\na,b,c"}, "two columns are named target"),
        ({"train.csv": "source,summary\na,b"}, "data.target_column to one of: 'source', 'summary'"),
        ({"train.csv": "source,target\na,b\nc,d, e"}, "line 3: 3 cells where 2"),
        ({"train.csv": 'source,target\na,"b\nc,d'}, "line 2: broken quoting"),
        ({"train.csv": "source,target\na,b\nc,"}, "line 3: the target is empty"),
        ({"train.csv": "source,target\n,b"}, "line 2: the source is empty"),
        ({"train.jsonl": '{"source": "a", "target": {"b": 1}}'}, "line 1: target must be text"),
        ({"train.jsonl": '"a"'}, "line 1: expected an object"),
        ({"train.src": "a\nb", "train.tgt": "c"}, "has 2 lines but .* has 1"),
        ({"train.src": "a\nb"}, "has no targets"),
        ({"train.src": "a\nb", "train.tgt": "c\nd", "train.index": "0\n0"}, "line 2: set 0 has"),
    ],
)
def test_doubtful_data_is_refused_with_the_cause(tmp_path, files, message):
    with pytest.raises(RadiError, match=message):
        load_split(write(tmp_path, files), "train")


def test_a_missing_path_is_named(tmp_path):
    for path in (str(tmp_path / "none"), "data/none.jsonl", "./none", ""):
        with pytest.raises(RadiError, match="does not exist"):
            load_split(path, "dev")


def test_only_commongen_is_called_commongen(tmp_path):
    assert data_name("allenai/common_gen", SETS) == "CommonGen"
    for path in ("sample", str(SAMPLE), str(SAMPLE / "dev.jsonl")):
        assert data_name(path, load_split(path, "dev")) == "the bundled model-written sample"
    folder = write(tmp_path, {"like-commongen.dev.jsonl": ""})
    assert data_name(folder, SETS) == folder


def test_the_three_layouts_of_commongen_agree(tmp_path):
    root = shared("data/commongen")
    dev, rows, official = (
        load_split(str(root / n), "dev") for n in ("parallel", "hf_rows", "official")
    )
    assert Counter(len(one.concepts) for one in dev) == {3: 493, 4: 250, 5: 250}
    lines = (root / "parallel/commongen.dev.tgt.txt").read_text("utf-8").split("\n")
    assert [text for one in dev for text in one.references] == lines
    assert rows == dev
    assert official == [Example(tuple(sorted(one.concepts)), one.references) for one in dev]
    assert data_name(str(root / "parallel"), dev[:5]) == "CommonGen"
    assert data_name(str(tmp_path / "renamed.jsonl"), dev) == "CommonGen"
    with pytest.raises(RadiError, match=r"name one of .*parallel"):
        load_split(str(root), "dev")


def test_commongen_test_has_inputs_only():
    folder = str(shared("data/commongen/parallel"))
    lines = input_lines_per_example(DataConfig(path=folder), "test")
    assert (len(lines), sum(lines)) == (1497, 6042)
    assert not any(one.references for one in load_split(folder, "test"))
    assert available_splits(folder) == ["train", "dev", "test"]
