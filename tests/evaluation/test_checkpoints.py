"""Scoring a run's checkpoints, and what training says of them."""

import json

import pytest
from runs_support import checkpoints, rows, training

import radi
from radi.cli.app import run
from radi.retrieval.search import PassageSearch
from radi.store import StoredModel
from radi.tasks.sentences import Sentences

QUICK = ["eval.metrics=[bleu4]", "eval.protocol=nlg-eval", "eval.trace=0"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept") / "run"
    keys = [
        "train.keep_checkpoints=all",
        "train.steps=12",
        "eval.every=4",
        "train.checkpoint_every=4",
    ]
    assert run(training(folder, *keys, *QUICK)) == 0
    return folder


def test_the_holdouts_loss_falls_and_the_best_step_is_named(folder, radi_cli):
    holdout = rows(folder, "holdout")
    assert len(checkpoints(folder)) == 3
    assert holdout[0]["loss"] > holdout[1]["loss"] > holdout[2]["loss"] > 0
    assert holdout[2]["loss"] == pytest.approx(rows(folder, "train")[-1]["loss"], rel=0.5)
    best = max(holdout, key=lambda row: (row["scores"]["bleu4"], row["step"]))["step"]
    assert f"The best step is {best}," in radi_cli("train", folder / "config.yaml").err


def test_each_is_scored_once_on_data_and_hits_that_load_once(folder, radi_cli, monkeypatch):
    calls = []

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or original(*given))

    count(Sentences, "read")
    count(PassageSearch, "attach")
    (second,) = radi_cli("evaluate", folder, "--checkpoints", "8", "--json").json_lines()
    calls.clear()
    reports = radi_cli("evaluate", folder, "--checkpoints", "all", "--json").json_lines()
    assert calls == ["read", "attach"]
    assert [report["settings"]["step"] for report in reports] == [4, 8, 12]
    assert reports[1] == second  # With its seconds, so it was not made again.
    assert json.loads((folder / "eval/dev-step-4/metrics.json").read_text()) == reports[0]
    alone = radi.evaluate(checkpoints(folder)[0], out=folder.parent / "alone")
    assert (alone["scores"], alone["checksums"]) == (reports[0]["scores"], reports[0]["checksums"])
    assert reports[0]["checksums"] != reports[2]["checksums"]
    monkeypatch.setattr(StoredModel, "load", lambda *_: pytest.fail("it loaded weights"))
    table = radi_cli("evaluate", folder, "--checkpoints", "all").out
    assert [line.split()[0] for line in table.split("\n\n")[1].splitlines()[1:]] == ["4", "8", "12"]


@pytest.mark.slow
def test_several_devices_score_the_same(folder, tmp_path):
    one, two = (
        radi.evaluate_checkpoints(
            folder, {"eval.devices": n}, checkpoints=[4, 8], out=tmp_path / str(n)
        )
        for n in (1, 2)
    )
    assert [report["checksums"] for report in one] == [report["checksums"] for report in two]


def test_wrong_steps_and_models_are_one_line(folder, radi_cli):
    assert "steps 4, 8, 12" in radi_cli("evaluate", folder, "--checkpoints", "5").refusal()
    assert (
        "no run folder" in radi_cli("evaluate", folder / "model", "--checkpoints", "all").refusal()
    )
