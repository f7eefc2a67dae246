"""Runs that earlier releases wrote. Never write them again: add a folder for each new format.

Each has learned the model-written sentences of its `train.jsonl` by heart.
"""

import json
import shutil
from pathlib import Path

import pytest
from runs_support import checkpoints, rows

import radi

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("format-*/*/run.json"))


@pytest.fixture(params=RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def run(request, tmp_path):
    return shutil.copytree(request.param.parent, tmp_path / "copy") / request.param.name


def assert_knows_its_sentences(model, run):
    examples = [json.loads(line) for line in (run.parent / "train.jsonl").read_text().splitlines()]
    written = radi.load(model).generate([example["concepts"] for example in examples])
    assert written == [example["references"][0] for example in examples]


def test_run_model_and_checkpoint_open(run):
    for model in (run, run / "model", *checkpoints(run)):
        assert_knows_its_sentences(model, run)
        (record,) = radi.load(model, {"retrieval.top_k": 1}).records(["sofa"])
        assert record["passages"] == ["The cat sleeps on the sofa."]


def test_training_goes_on(run, radi_cli, monkeypatch):
    monkeypatch.chdir(run.parent)
    step = rows(run, "train")[-1]["step"]
    result = radi_cli("train", run / "config.yaml", f"train.steps={step + 1}")
    assert result.status == 0, result.err
    assert rows(run, "start")[-1]["resumed_from"] == step
    assert_knows_its_sentences(run, run)


def test_a_newer_format_asks_for_an_upgrade(run, radi_cli):
    path = run / "model/config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert "upgrade radi" in radi_cli("generate", run, "dog").refusal()
