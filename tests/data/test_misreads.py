"""Inputs that could be misread without a word: each gives the right value, or names its cause."""

import csv
import json
import unicodedata

import numpy as np
import pytest
from support import need_java, shared

import radi
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.data.corpus import read_passages
from radi.data.datasets import load_split
from radi.data.questions import load_questions
from radi.errors import RadiError
from radi.tasks.base import task_of

MILL, BRIDGE = "The mill grinds barley all winter.", "The bridge spans the river."
CHOICES = ["a well", "a barn", "a mill"]


@pytest.fixture
def saved(tmp_path):
    def save(name, *rows):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if name.endswith(".csv"):
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
            path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path

    return save


def answers(path):
    return [question.references for question in load_questions(str(path), "dev")]


def exact_match(predictions, references):
    report = radi.score(predictions, references, protocol="qa", metrics="exact_match")
    return report["scores"]["exact_match"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([f"1\t{MILL}", f"2\t{BRIDGE}\tIt is old."], "line 2: 3 cells where 2"),
        ([f"1\t{MILL}\tIt is old.", f"2\t{BRIDGE}"], "line 2: .*stray tab"),
        ([MILL, f"{BRIDGE}\tIt is old."], "line 2: 2 cells where 1"),
        ([f"1\tThe mill\t{MILL}", f"2\tBridge\t{BRIDGE}"], "columns are ambiguous"),
        ([f"{MILL}\t1"], "no header"),
        ([f"1;{MILL}", f"2;{BRIDGE}"], "no header"),
        (["1\t", "2\t"], "no header"),
        ([f"磨坊在河边\t{MILL}"], "no header"),
    ],
)
def test_a_table_without_a_header_never_loses_text(saved, rows, cause):
    with pytest.raises(RadiError, match=cause):
        list(read_passages(saved("corpus.tsv", *rows)))


@pytest.mark.parametrize("text", [MILL, "磨坊在河边", "โรงสีอยู่ริมน้ำ"])
@pytest.mark.parametrize("title", ["", "\tM"])
def test_dprs_columns_are_read_in_any_script(saved, capsys, text, title):
    (passage,) = read_passages(saved("corpus.tsv", f"d7\t{text}{title}"))
    assert (passage.id, passage.text) == ("d7", text)
    assert ("titles, which are not used" in capsys.readouterr().err) == bool(title)


@pytest.mark.parametrize("options", [[], ["--chunk-characters=200"]])
def test_a_beir_folders_queries_are_no_passages(saved, radi_cli, tmp_path, options):
    saved("beir/corpus.jsonl", {"_id": "d", "title": "", "text": MILL})
    saved("beir/queries.jsonl", {"_id": "q", "text": "What grinds barley?"})
    saved("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore", "q\td\t1")
    assert (
        "left out 2" in radi_cli("index", tmp_path / "beir", "--out", tmp_path / "ix", *options).err
    )
    hits = radi_cli("search", tmp_path / "ix", "barley", "--json").json()["hits"]
    assert [hit["id"] for hit in hits] == ["d"]


@pytest.mark.parametrize("name", ["dev.jsonl", "dev.csv"])
@pytest.mark.parametrize(
    "fields",
    [
        {"choices": CHOICES, "golden_answers": [2]},
        {"choices": CHOICES, "answer": 2},
        {"choices": CHOICES, "answer": "2.00E+00"},
        {"options": CHOICES, "answer": "C"},
        {"choices": CHOICES, "answer": "a mill"},
        {"choices": {"text": CHOICES, "label": ["1", "2", "3"]}, "answerKey": "3"},
        {"references": [], "target": "a mill"},
    ],
)
def test_an_answer_may_name_a_choice(saved, name, fields):
    assert answers(saved(name, {"question": "What grinds?", **fields})) == [("a mill",)]


def test_a_number_among_numbers_is_read_as_the_rest_of_its_file_is(saved):
    sums = {"question": "1 + 1?", "choices": ["1", "2", "3"]}
    assert answers(saved("a.jsonl", sums | {"answer": 1})) == [("2",)]
    assert answers(saved("b.csv", sums | {"answer": "2"})) == [("2",)]
    other = {"question": "What grinds?", "choices": CHOICES, "answer": 2}
    assert answers(saved("c.csv", sums | {"answer": 1}, other)) == [("2",), ("a mill",)]
    with pytest.raises(RadiError, match=r"line 2: .*names none of its choices"):
        answers(saved("d.jsonl", other, other | {"answer": 3}))


@pytest.mark.parametrize(
    "printed",
    [
        np.array(["1790", "1791"]),
        np.array([1790, 1791]),
        list(np.array(["1790", "1791"])),
        {"text": np.array(["1790", "1791"], object), "answer_start": np.array([3, 9], np.int32)},
    ],
)
def test_lists_read_as_numpy_and_pandas_print_them(saved, printed):
    assert answers(saved("dev.csv", {"question": "When?", "answers": printed})) == [
        ("1790", "1791")
    ]


@pytest.mark.parametrize("name", ["dev.jsonl", "dev.csv"])
def test_empty_answers_are_unanswerable_unless_all_are(saved, capsys, name):
    empty = {"question": "Who?", "answers": {"text": [], "answer_start": []}}
    answered = {"question": "When?", "answers": {"text": ["1790"], "answer_start": [3]}}
    assert answers(saved(name, empty, answered)) == [("1790",)]
    assert "left out 1 unanswerable" in capsys.readouterr().err
    assert answers(saved(name, empty)) == [()]


@pytest.mark.parametrize("name", ["train.jsonl", "train.csv"])
def test_gems_target_stands_in_for_empty_references(saved, name):
    row = {"concepts": ["mill"], "target": MILL, "references": []}
    path = saved(name, row, row | {"concepts": ["bridge"], "references": [BRIDGE, MILL]})
    assert [one.references for one in load_split(str(path), "train")] == [(MILL,), (BRIDGE, MILL)]


@pytest.mark.parametrize("other", ["ref2", "target"])
def test_a_numbered_column_that_is_the_source_is_no_reference(saved, other):
    path = saved("dev.jsonl", {"ref1": MILL, other: BRIDGE})
    settings = {"data": {"path": str(path), "task": "text", "source_column": "ref1"}}
    (example,) = task_of(with_settings(Config(), settings, "test")).read("dev")
    assert (example.text, example.references) == (MILL, (BRIDGE,))


def test_an_unknown_target_column_is_named_with_its_key(saved):
    with pytest.raises(RadiError, match=r"data\.target_column"):
        radi.score([MILL], saved("dev.jsonl", {"src": "mill", "trg": MILL}))


@pytest.fixture
def questions(saved):
    rows = ({"id": key, "question": f"{key}?", "answer": f"a {key}"} for key in "xyz")
    return saved("dev.jsonl", *rows)


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("order", ["zxy", "wzyx"])
def test_predictions_align_by_id(saved, questions, name, order):
    rows = ({"id": key, "prediction": key} for key in order)
    assert exact_match(saved(name, *rows), questions) == 100
    assert exact_match(saved("squad.json", {key: key for key in order}), questions) == 100


@pytest.mark.parametrize(
    ("order", "cause"),
    [("zx", r"1 id\(s\): y"), ("zxx", "line 3: the id x comes a second"), ("312", "out of order")],
)
def test_missing_and_repeated_ids_are_named(saved, questions, order, cause):
    with pytest.raises(RadiError, match=cause):
        exact_match(saved("out.jsonl", *({"id": k, "prediction": k} for k in order)), questions)


def test_the_second_header_of_joined_predictions_is_no_prediction(saved, questions):
    lines = ["prediction\tseconds", "x\t1", "y\t1", "prediction\tseconds", "z\t1"]
    assert exact_match(saved("out.tsv", *lines), questions) == 100


def test_sentences_align_by_id_too(saved):
    rows = [
        {"gem_id": f"t-{n}", "source": t[:9], "target": t} for n, t in enumerate([MILL, BRIDGE])
    ]
    written = ({"gem_id": row["gem_id"], "generated": row["target"]} for row in rows[::-1])
    report = radi.score(saved("out.jsonl", *written), saved("dev.jsonl", *rows), metrics="rouge_l")
    assert report["scores"]["rouge_l"] == pytest.approx(100)


def test_a_scorer_that_drops_letters_says_so():
    def notes(text, metric, protocol):
        return radi.score([text], [text], metrics=metric, protocol=protocol)["notes"]

    assert "drops non-Latin" in notes("мельница", "rouge_l", "qa")[0]
    assert notes("мельница", "f1", "qa") == notes(MILL, "rouge_l", "qa") == []
    need_java()
    assert "drops letters" in notes("a \U00020bb7 mill", "rouge_l", "coco")[0]
    assert notes("A café in Zürich.", "rouge_l", "coco") == []


@pytest.mark.parametrize("folder", ["choices", "numpy-list", "ids", "unanswerable", "russian"])
def test_the_shared_faults_score_in_full(folder):
    assert exact_match(*sorted(shared(f"faults/{folder}").iterdir())) == 100


def test_ids_that_only_count_the_rows_go_by_position(saved, questions):
    rows = ({"id": at, "prediction": key} for at, key in enumerate("xyz"))
    assert exact_match(saved("out.csv", *rows), questions) == 100
    with pytest.raises(RadiError, match="its ids, such as qx, are not those of the references"):
        exact_match(saved("out.csv", *({"id": f"q{k}", "prediction": k} for k in "xyz")), questions)


def test_two_columns_that_could_be_the_passage_are_refused(saved):
    assert list(read_passages(saved("a.jsonl", {"text": MILL, "contents": f"Mill\n{MILL}"})))
    for name in ("b.jsonl", "b.csv"):
        with pytest.raises(RadiError, match="caption and body could each be the passage"):
            list(read_passages(saved(name, {"caption": MILL, "body": BRIDGE})))


def test_pandas_missing_value_is_no_answer(saved):
    rows = [{"question": "When?", "answer": answer} for answer in ("1790", float("nan"))]
    with pytest.raises(RadiError, match="line 2: the answer is empty"):
        answers(saved("dev.jsonl", *rows))


def read(path, **columns):
    return [(e.concepts or e.text, e.references) for e in load_split(str(path), "dev", **columns)]


@pytest.mark.parametrize("name", ["dev.csv", "dev.jsonl"])
@pytest.mark.parametrize(
    ("other", "key", "expected"),
    [
        ("question", "source_column", ("Why?", (MILL,))),
        ("answer", "target_column", ("wiki", ("Why?",))),
    ],
)
def test_two_columns_for_one_role_are_refused_until_a_key_chooses(
    saved, name, other, key, expected
):
    path = saved(name, {"src": "wiki", other: "Why?", "target": MILL})
    with pytest.raises(RadiError, match=f"and {other} could each be .* data.{key}"):
        read(path)
    assert read(path, **{key: other}) == [expected]


@pytest.mark.parametrize("name", ["dev.csv", "dev.jsonl"])
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {"source": "mill", "target": MILL, "references": [MILL, BRIDGE]},
            ("mill", (MILL, BRIDGE)),
        ),
        (
            {"instruction": "Describe:", "input": "mill", "output": MILL},
            ("Describe: mill", (MILL,)),
        ),
        ({"instruction": "Describe.", "input": "", "output": MILL}, ("Describe.", (MILL,))),
        ({"source": "mill", "ref1": MILL, "ref2": "", "ref3": BRIDGE}, ("mill", (MILL, BRIDGE))),
        ({"source": "mill", "reference": MILL, "Reference 2": BRIDGE}, ("mill", (MILL, BRIDGE))),
        ({"source": "mill", "target": str([MILL, BRIDGE])}, ("mill", (MILL, BRIDGE))),
        (
            {"concepts": ["water mill", "1,000", "C#"], "target": MILL},
            (("water mill", "1,000", "c#"), (MILL,)),
        ),
    ],
)
def test_every_column_and_item_of_a_row_is_read(saved, name, row, expected):
    assert read(saved(name, row)) == [expected]


def bleu(predictions, references, settings=None):
    return radi.score(predictions, references, settings, metrics="bleu4", protocol="nlg-eval")[
        "scores"
    ]["bleu4"]


@pytest.mark.parametrize("name", ["outputs.csv", "outputs.jsonl"])
@pytest.mark.parametrize("written", [BRIDGE, ""])
def test_gold_text_beside_a_prediction_is_never_scored_in_silence(saved, name, written):
    path = saved(name, {"output": MILL, "generated_text": written})
    with pytest.raises(RadiError, match=r"generated_text and output .* eval\.prediction_column"):
        bleu(path, [MILL])
    assert bleu(path, [MILL], {"eval.prediction_column": "generated_text"}) < 1


def test_dicts_are_scored_by_their_texts_and_aligned_by_id():
    references = {"the id of the mill": [MILL], "the id of the bridge": [BRIDGE]}
    predictions = {
        "the id of the bridge": [BRIDGE],
        "the id of the mill": ["The mill grinds corn."],
    }
    assert bleu(predictions, references) == bleu(["The mill grinds corn.", BRIDGE], [MILL, BRIDGE])
    with pytest.raises(RadiError, match="the same ids"):
        bleu({"another": [MILL]}, references)


def test_an_empty_reference_is_padding():
    short, reference = ["The mill grinds barley"], f"{MILL} {BRIDGE}"
    assert bleu(short, [[reference, "", None]]) == bleu(short, [[reference]]) < 50


def test_each_file_of_plain_references_counts(saved, radi_cli):
    outputs = saved("outputs.txt", MILL, BRIDGE)
    files = [saved("a.txt", MILL, ""), saved("b.txt", "It turns.", BRIDGE)]
    scoring = ["--metrics=bleu4", "--protocol=nlg-eval", "--json"]
    report = radi_cli("score", outputs, *(f"--references={file}" for file in files), *scoring)
    assert report.json()["scores"]["bleu4"] == pytest.approx(100)
    assert bleu(outputs, outputs) == pytest.approx(100)
    for other, said in ((saved("c.txt", MILL), "has 1 lines"), (saved("d.csv", {"a": 1}), "alone")):
        arguments = ["--references", files[1], "--references", other]
        assert said in radi_cli("score", outputs, *arguments).refusal()


@pytest.mark.parametrize("protocol", ["commongen", "nlg-eval"])
def test_texts_that_look_the_same_score_the_same(protocol):
    text, metrics = "Zo\u00eb eats cr\u00e8me by the mill.", ["bleu4", "rouge_l"]
    report = radi.score(
        [" " + unicodedata.normalize("NFD", text)], [text], metrics=metrics, protocol=protocol
    )
    assert report["scores"] == pytest.approx(dict.fromkeys(metrics, 100))


@pytest.mark.parametrize(
    ("concepts", "output"), [(["猫", "沙发"], "小猫睡着了。"), (["किताब", "कातिब"], "किताब यहाँ है")]
)
def test_coverage_finds_words_in_other_scripts(saved, concepts, output):
    references = saved("dev.jsonl", {"concepts": concepts, "references": [output]})
    assert radi.score([output], references, metrics="coverage")["scores"]["coverage"] == 50


@pytest.mark.parametrize(
    ("task", "source"), [("text", "source"), ("sentences", "concepts"), ("qa", "question")]
)
def test_pairs_of_dev_are_not_trained_on(saved, capsys, task, source):
    pairs = [("mill", MILL), ("bridge", BRIDGE), ("winter", MILL), ("river", "It is wide.")]
    saved("train.jsonl", *({source: asked, "target": target} for asked, target in pairs))
    dev = saved(
        "dev.jsonl", {source: "Mill", "target": MILL.lower()}, {source: "river", "target": BRIDGE}
    )
    settings = {"data.path": str(dev.parent), "data.task": task, "data.holdout": 0}
    train = task_of(with_settings(Config(), settings, "test")).training_data().train
    assert [(one.query, *one.references) for one in train] == pairs[1:]
    assert "1 training pair(s) are also in dev" in capsys.readouterr().err


@pytest.mark.parametrize("header", ["ref0,ref0,ref1", "ref1,ref2,ref2", "references,target,target"])
def test_two_columns_of_references_with_one_name_are_refused(tmp_path, header):
    (tmp_path / "dev.csv").write_text(f"source,{header}\nmill,one,two,one\n")
    with pytest.raises(RadiError, match="two columns are named"):
        load_split(str(tmp_path), "dev")


def test_a_column_with_a_part_of_the_concepts_could_be_the_source(saved):
    dev = saved("dev.jsonl", {"concepts": ["dog", "run"], "keywords": ["dog"], "target": MILL})
    with pytest.raises(RadiError, match="concepts and keywords could each be the source"):
        load_split(str(dev), "dev")
