"""The task `text`: reading, retrieving, lengths, and writing exactly."""

import json
import random
import re
import shutil

import pytest
from own_data_support import NAMES, rows, save_e2e, write_table
from pretrained_support import save_bart
from runs_support import SMALL_POINTER, assert_identical_state
from support import shared

import radi
from radi.config.recipes import load_config
from radi.tasks.base import task_of
from radi.text.words import join_verbatim, split_verbatim

QUICK = ["data.holdout=0", "eval.every=0", "eval.metrics=[bleu4]", "retrieval.corpus=[]"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return save_e2e(tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    bart = save_bart(tmp_path_factory.mktemp("starts") / "bart")
    return {
        "genie": [],
        "pointer": SMALL_POINTER,
        "pretrained": [f"model.genie.pretrained={bart}", "sample.steps=32"],
        "seq2seq": ["model.family=seq2seq", f"model.pretrained={bart}"],
    }


def training(data, folder, *overrides):
    return [
        "train",
        "tiny",
        "data.task=text",
        f"data.path={data}",
        f"run.dir={folder}",
        *QUICK,
        *overrides,
    ]


def task(data, *overrides):
    return task_of(load_config("e2e-cpu", [f"data.path={data}", *overrides]))


def test_e2e_is_read_as_published():
    e2e = task(shared("data/e2e"))
    splits = [e2e.read(split) for split in e2e.splits()]
    assert [len(split) for split in splits] == [4862, 547, 630]
    assert [sum(len(one.references) for one in split) for split in splits] == [42061, 4672, 4693]


def test_beside_a_plain_train_split_other_names_stay_unread(tmp_path):
    write_table(save_e2e(tmp_path) / "train.csv", rows(NAMES[:1]))
    assert task(tmp_path).splits() == ["train"]
    assert len(task(tmp_path).read("train")) == 3


def test_a_source_stays_as_written_in_any_column(tmp_path):
    file = write_table(tmp_path / "train.csv", [("New York, $5", "x")], ("keywords", "target"))
    (example,) = task(file).read("train")
    assert (example.concepts, example.text) == ((), "New York, $5")


def test_sources_that_look_the_same_are_one(tmp_path):
    spellings = ["Café Rouge", "Cafe\u0301 Rouge", "Café\xa0 Rouge"]
    text = task(write_table(tmp_path / "train.csv", zip(spellings, "abc", strict=True)))
    (example,) = text.read("train")
    assert example.references == ("a", "b", "c")
    outputs = write_table(tmp_path / "out.csv", [(spellings[1], "x")], ("mr", "output"))
    assert text.read_predictions(outputs, [example]).sentences == ["x"]


@pytest.mark.parametrize("filtered", ["true", "false"])
def test_hits_are_the_targets_of_other_similar_sources(table, filtered):
    text = task(
        table, "retrieval.top_k=4", "train.extra_passages=0", f"retrieval.filter={filtered}"
    )
    data = text.training_data()
    assert len(data.train) == 3 * len(NAMES)
    targets = {target for example in data.train for target in example.references}
    search = text.search(None, data.train_sentences, data.blocked_references)
    typed = [text.example(f" {example.text}", {}) for example in data.train]
    for found in (text.with_passages(data)[0], search.attach(typed).examples):
        for example, own in zip(found, data.train, strict=True):
            hits = {passage.text for passage in example.passages}
            assert len(hits) == 4
            assert hits <= targets - set(own.references)
            slots = re.findall(r"\[(.*?)\]", own.text)
            assert any(slot in example.passages[0].text for slot in slots)


def test_the_task_sentences_keeps_its_grouping_and_its_targets_apart(table, radi_cli):
    plan = radi_cli("train", "tiny", f"data.path={table}", *QUICK, "--dry-run", "--json").json()
    assert "21 training" not in plan["data"]
    task = task_of(load_config("tiny", [f"data.path={table}", *QUICK, "retrieval.top_k=50"]))
    examples, _ = task.with_passages(task.training_data())
    for example in examples:
        targets = {text for one in examples if one.text == example.text for text in one.references}
        assert targets.isdisjoint(passage.text for passage in example.passages)


def test_a_dry_run_without_data_names_what_is_missing(tmp_path, radi_cli):
    for recipe in ("tiny", "demo"):
        plan = radi_cli("train", recipe, f"data.path={tmp_path}", "--dry-run", "--json").json()
        assert "has no train split" in plan["missing"][0]


def test_a_dry_run_refuses_two_columns_that_could_be_the_source(tmp_path, radi_cli):
    (tmp_path / "train.csv").write_text("source,prompt,target\nweb,Name a bird.,A crow.\n")
    refusal = radi_cli("train", "tiny", f"data.path={tmp_path}", *QUICK, "--dry-run").refusal()
    assert "source and prompt could each be the source" in refusal


def test_any_text_splits_and_joins_to_itself():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices("aZé1 .-£'[_\u0301你", k=rng.randrange(20)))
        assert join_verbatim(split_verbatim(text)) == " ".join(text.split())


@pytest.mark.parametrize("family", ["genie", "pointer", "pretrained", "seq2seq"])
def test_each_family_fits_the_data_and_writes_it_exactly(family, families, tmp_path, radi_cli):
    pairs = [("name[iEat], £20-25", "iEat: £20-25 (Café)"), ("name[Zizzi]", "Zizzi's is 4.5/5!")]
    write_table(tmp_path / "train.csv", pairs)
    learning = ["train.steps=150", "train.batch_size=4", "train.learning_rate=1e-2"]
    learning += ["retrieval.kind=none", "train.checkpoint_every=999", "sample.temperature=0"]
    result = radi_cli(*training(tmp_path, tmp_path / "run", *families[family], *learning))
    assert "0% of the targets will be cut" in result.err
    sources, targets = zip(*pairs, strict=True)
    assert tuple(radi.load(tmp_path / "run").generate(sources)) == targets
    refused = "lacks the '\u20b9'" in radi_cli("generate", tmp_path / "run", "\u20b9").err
    assert refused == (family == "genie")  # The others spell any word.


@pytest.mark.parametrize("family", ["genie", "pointer", "pretrained", "seq2seq"])
def test_the_lengths_that_it_names_are_the_least_that_cut_nothing(
    family, families, table, radi_cli
):
    def notes(*lengths):
        arguments = training(table, "unused", *families[family], *lengths)
        return " ".join(radi_cli(*arguments, "--dry-run", "--json").json()["notes"])

    words = notes("model.source_length=8", "model.target_length=3").split()
    source, target = (int(words[at + 3]) for at, word in enumerate(words) if word == "raise")
    assert "raise" not in notes(f"model.source_length={source}", f"model.target_length={target}")
    shorter = notes(f"model.source_length={source - 1}", f"model.target_length={target - 1}")
    assert shorter.count("raise") == 2


def test_cutting_over_a_tenth_is_refused_unless_the_user_set_the_key(tmp_path, radi_cli):
    write_table(tmp_path / "train.csv", [(f"{n} " + "word " * 600, "Short.") for n in range(5)])
    arguments = training(tmp_path, tmp_path / "run", "train.steps=1", "retrieval.kind=none")
    refusal = radi_cli(*arguments, "--check").refusal()
    assert "100% of the sources" in refusal
    assert "model.source_length=603" in refusal
    assert refusal.removeprefix("error: ").strip() in radi_cli(*arguments, "--dry-run").out
    assert radi_cli(*arguments).status == 2
    result = radi_cli(*arguments, "model.source_length=64")
    assert result.status == 0
    assert result.err.index("100.0% of the sources") < result.err.index("starting at step 0")


def test_a_run_resumes_exports_and_reports(table, families, tmp_path, radi_cli):
    settings = [
        *families["seq2seq"],
        "train.steps=4",
        "train.checkpoint_every=2",
        "eval.split=test",
    ]
    first, second = tmp_path / "first", tmp_path / "second"
    assert radi_cli(*training(table, first, *settings)).status == 0
    shutil.copytree(first, second, ignore=shutil.ignore_patterns("model", "*4.ckpt"))
    assert "resuming at step 2" in radi_cli(*training(table, second, *settings)).err
    assert_identical_state(first, second)

    lines = (first / "eval/test/predictions.jsonl").read_text().splitlines()
    records = list(map(json.loads, lines))
    assert (first / "eval/test/predictions.txt").read_text().count("\n") == 2 * len(records) == 6
    assert radi_cli("export", first, "--out", tmp_path / "out", "data.task=text").status == 0
    (again,) = radi.load(tmp_path / "out").records([records[0]["source"]])
    assert again["passages"] == records[0]["passages"] != []
    assert radi_cli("report", first).status == 0
    copied = radi.evaluate(
        "copy",
        {"data.task": "text", "data.path": str(table), "data.holdout": 0},
        out=tmp_path / "copy",
    )
    assert (copied["missing"], copied["count"]) == ({}, 3)
    assert copied["scores"]["rouge_l"] > 20
