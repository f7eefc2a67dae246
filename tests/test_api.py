"""radi from Python, as in a notebook."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from runs_support import rows
from support import ROOT

import radi
from radi.training.tracking import Recorder

QUICK = {"train.steps": 3, "eval": {"every": 0, "limit": 4, "metrics": ["rouge_l"]}}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def handlers():
    return [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)]


def test_train_evaluate_and_load(capsys):
    before = handlers()
    run = radi.train("tiny", QUICK | {"run.dir": Path("runs/a")})
    assert (run, handlers()) == (Path("runs/a"), before)
    result = radi.evaluate(run, {"retrieval.top_k": 3}, out="top3")
    assert json.loads(json.dumps(result)) == json.loads(Path("top3/metrics.json").read_text())
    assert (result["count"], result["settings"]["retrieval"]["top_k"]) == (4, 3)
    assert len(radi.load(run).generate([["dog", "run"], "cat sleep"])) == 2
    assert capsys.readouterr().out == ""


def test_training_in_a_thread():
    with ThreadPoolExecutor(1) as thread:
        assert (thread.submit(radi.train, "tiny", QUICK).result() / "model").is_dir()


@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, radi.RadiError)]
)
def test_a_signal_saves_and_raises_and_the_same_call_resumes(number, raised, monkeypatch):
    record, before = Recorder.record, handlers()

    def interrupted(self, event, step, row):
        record(self, event, step, row)
        if step == 1:
            os.kill(os.getpid(), number)

    settings = QUICK | {"train.steps": 4, "train.log_every": 1}
    with monkeypatch.context() as patch, pytest.raises(raised):
        patch.setattr(Recorder, "record", interrupted)
        radi.train("tiny", settings)
    assert handlers() == before
    assert rows(radi.train("tiny", settings), "start")[-1]["resumed_from"] in (1, 2)


@pytest.mark.slow
def test_several_devices_need_no_main_script_and_their_errors_are_raised():
    settings = QUICK | {"train.devices": 2}
    assert rows(radi.train("tiny", settings), "start")[-1]["world_size"] == 2
    with pytest.raises(radi.RadiError, match="was trained with seed=0"):
        radi.train("tiny", settings | {"seed": 1})


def test_lists_score_as_files_do(radi_cli):
    sentences = ["A dog runs fast in the park.", "A cat sleeps on a sofa."]
    references = [["A dog runs fast in a park.", "The dog ran."], ["The cat sleeps on a sofa."]]
    examples = [
        {"concepts": [word], "references": own} for word, own in zip("ab", references, strict=True)
    ]
    Path("dev.jsonl").write_text("".join(json.dumps(row) + "\n" for row in examples))
    Path("out.txt").write_text("\n".join(sentences))
    printed = radi_cli("score", "out.txt", "--references=dev.jsonl", "--metrics=bleu4", "--json")
    expected = printed.json()["scores"]
    assert 0 < expected["bleu4"] < 100
    for given in (references, "dev.jsonl", Path("dev.jsonl")):
        assert radi.score(sentences, given, metrics=["bleu4"])["scores"] == expected


def test_answers_are_scored_against_lists():
    report = radi.score(["the cat", "no"], ["cat", ["a dog"]], metrics=["f1"], protocol="qa")
    assert report["scores"] == {"f1": 50}


def test_a_masked_model_loads_and_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored/format-1/masked", tmp_path / "copy"))
    model = radi.load("run", {"masked.strategy": "entropy"}, device="cpu")
    assert model.generate(["Who sleeps?", "Who barks?"]) == ["the cat", "a dog"]
    first, second = model.records(["Who sleeps?", "Who barks?"])
    assert first["model_calls"] == second["model_calls"] > 0
    with pytest.raises(radi.RadiError, match="list of questions"):
        model.generate("Who sleeps?")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: radi.train("tiny", {"train.step": 3}), "did you mean train.steps"),
        (lambda: radi.train("tiny", {"data.path": "/no/data"}), "/no/data does not exist"),
        (lambda: radi.evaluate("/no/model"), "/no/model"),
        (lambda: radi.score(["a"], [["a"], ["b"]]), "1 predictions for 2 examples"),
        (lambda: radi.score(["a", "b"], [["a"], []]), "item 2"),
        (lambda: radi.score("/no/file.txt", [["a"]]), "/no/file.txt"),
    ],
)
def test_bad_input_is_a_radi_error(call, message):
    with pytest.raises(radi.RadiError, match=message):
        call()
