"""Tests and intervals that hold at any size, and leaks that no passage's shape lets through."""

import json
import random
import shutil

import numpy as np
import pytest
from scipy.stats import permutation_test

import radi
from radi.config.bundled import SAMPLE
from radi.data.datasets import load_split
from radi.errors import RadiError
from radi.metrics.base import mean_of
from radi.metrics.bootstrap import p_value

DEV = load_split("sample", "dev")
PLAIN = ["--protocol", "nlg-eval", "--metrics", "rouge_l"]


@pytest.mark.parametrize(("count", "p"), [(1, 1), (2, 0.5), (5, 2 / 32), (6, 2 / 64)])
def test_few_examples_cannot_be_significant(radi_cli, tmp_path, count, p):
    right = [example.references[0] for example in DEV[:count]]
    files = {"right": right, "wrong": [text[: 9 + at] for at, text in enumerate(right)]}
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))
    command = [
        "compare",
        tmp_path / "wrong",
        tmp_path / "right",
        "--references",
        tmp_path / "right",
    ]
    report = radi_cli(*command, *PLAIN, "--json").json()
    assert report["pairs"][0]["p_values"] == {"rouge_l": p}
    assert (
        bool(report["pairs"][0]["intervals"])
        == bool(report["systems"][0]["intervals"])
        == (count == 6)
    )
    assert report["systems"][1]["intervals"] == {}  # Every resample scores 100.
    assert ("none" in radi_cli(*command, *PLAIN).out) == (count < 6)


@pytest.mark.parametrize("count", [9, 60])
def test_the_p_value_is_scipys(count):
    first, second = np.random.default_rng(0).normal([[0], [0.3]], size=(2, count))
    exact = permutation_test(
        (first, second), lambda a, b, axis: (a - b).mean(axis), permutation_type="samples", rng=0
    )
    tolerance = 1e-9 if count == 9 else 0.02
    assert p_value([mean_of(first)], [mean_of(second)]) == pytest.approx(
        exact.pvalue, abs=tolerance
    )


@pytest.mark.parametrize("text", ["!" * 20_000, "!" * 501, "dog " * 15_000], ids=len)
@pytest.mark.parametrize("side", [0, 1])
def test_a_text_that_would_hang_the_scorers_is_refused(text, side):
    pair = [["A dog.", text], ["A dog.", "A cat."]]
    with pytest.raises(RadiError, match="example 2: a text to score has at most 10,000"):
        radi.score(pair[side], pair[1 - side])


def test_the_columns_that_were_read_are_printed(radi_cli, tmp_path):
    (tmp_path / "dev.csv").write_text("prompt,completion,note\nmill,The mill turns.,x\n")
    (tmp_path / "out.jsonl").write_text('{"generated_text": "The mill."}\n')
    result = radi_cli("score", tmp_path / "out.jsonl", "--references", tmp_path / "dev.csv", *PLAIN)
    assert (
        "source from prompt, target from completion, prediction from generated_text" in result.out
    )


@pytest.mark.parametrize(
    ("row", "key"),
    [
        ({"question": "Who?", "query": "What?", "answer": "Ann"}, "data.source_column=query"),
        (
            {"question": "Who?", "references": ["A page."], "answer": "Ann"},
            "data.target_column=answer",
        ),
    ],
)
def test_a_question_with_two_columns_for_a_role_is_refused(radi_cli, tmp_path, row, key):
    (tmp_path / "dev.jsonl").write_text(json.dumps(row))
    (tmp_path / "out.txt").write_text("Ann")
    command = ["score", tmp_path / "out.txt", "--references", tmp_path / "dev.jsonl"]
    command += ["--protocol", "qa", "--metrics", "exact_match"]
    assert key.partition("=")[0] in radi_cli(*command).refusal()
    assert radi_cli(*command, key, "--json").json()["scores"] == {"exact_match": 100}


def test_training_data_under_another_name_is_not_scored_as_dev(trained, radi_cli, tmp_path):
    shutil.copy(SAMPLE / "train.jsonl", tmp_path / "dev.jsonl")
    refusal = radi_cli(
        "evaluate", trained, f"data.path={tmp_path}", "--out", tmp_path / "x"
    ).refusal()
    assert "trained on most of these examples" in refusal


@pytest.mark.parametrize("seed", range(3))
def test_a_reference_planted_anywhere_never_reaches_a_model(tmp_path, seed):
    chance, words = random.Random(seed), (SAMPLE / "corpus.txt").read_text().split()
    disguises = [
        str,
        str.upper,
        lambda t: t.replace(".", " .").replace("'", " '"),
        lambda t: t[:-1],
    ]

    def filler():
        return " ".join(chance.sample(words, chance.choice([0, 1, 5, 60])))

    planted = [
        f"{filler()}{chance.choice([' ', ',', ' | '])}{chance.choice(disguises)(text)} {filler()}"
        for example in DEV
        for text in example.references
    ]
    (tmp_path / "corpus.txt").write_text("\n".join([*planted, *(one.query for one in DEV)]))
    settings = {"data.path": "sample", "retrieval.corpus": str(tmp_path / "corpus.txt")}
    settings |= {"retrieval.include_train": False, "eval.metrics": ["coverage"]}
    for filtered in (True, False):
        radi.evaluate(
            "copy", settings | {"retrieval.filter": filtered}, out=tmp_path / str(filtered)
        )
        lines = (tmp_path / f"{filtered}/predictions.jsonl").read_text().splitlines()
        read = {text for line in lines for text in json.loads(line)["passages"]}
        assert read and read.isdisjoint(map(str.strip, planted)) == filtered
