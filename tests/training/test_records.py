"""What a reader needs to trust a figure stands beside it."""

import json

import pytest
from runs_support import rows, training

from radi.config.recipes import load_config, recipe_names


def test_a_score_comes_with_its_seed_steps_and_candidates(trained):
    config = load_config(str(trained / "config.yaml"))
    settings = json.loads((trained / "eval/dev/metrics.json").read_text())["settings"]
    recorded = (settings["seed"], settings["sample"]["steps"], settings["sample"]["candidates"])
    assert recorded == (config.seed, config.sample.steps, config.sample.candidates)


def test_validation_logs_the_length_and_emptiness_of_what_it_decoded(trained):
    for row in rows(trained, "holdout"):
        written = [sentence["prediction"] for sentence in row["sentences"]]
        assert row["empty_share"] == written.count("") / len(written)
        assert (row["mean_length"] > 0) == any(written)


@pytest.mark.parametrize("recipe", recipe_names())
def test_each_shipped_recipe_names_the_data_that_it_is_for(recipe):
    config = load_config(recipe)
    on_the_sample = recipe in ("tiny", "pretrain") or config.data.task == "qa"
    usual = "e2e-dataset" if config.data.task == "text" else "allenai/common_gen"
    assert config.data.path == ("sample" if on_the_sample else usual)


def test_a_missing_dev_split_is_named_before_training(radi_cli, tmp_path):
    for split in ("train", "test"):
        pairs = "".join(f"word{at} {split},Sentence {at}.\n" for at in range(40))
        (tmp_path / f"{split}.csv").write_text(f"concepts,target\n{pairs}")
    refusal = radi_cli(*training(tmp_path / "run", f"data.path={tmp_path}")).refusal()
    assert "has no dev split" in refusal
    assert not (tmp_path / "run").exists()


def test_what_will_be_missing_is_said_before_training(radi_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    short = ["eval.metrics=[bleu4,meteor]", "train.steps=1", "eval.every=0"]
    said = radi_cli(*training(tmp_path / "run", *short)).err
    assert said.index("meteor will be missing") < said.index("starting at step")


def test_a_run_on_one_file_is_never_scored_on_it(radi_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = "".join(f"word{at} run,Sentence {at}.\n" for at in range(40))
    (tmp_path / "pairs.csv").write_text(f"concepts,target\n{pairs}")
    trained = radi_cli(*training("run", "data.path=pairs.csv", "train.steps=1"))
    assert "without a final evaluation" in trained.err
    refused = radi_cli("evaluate", "run", "data.path=pairs.csv")
    assert (refused.status, "was trained on this file" in refused.err) == (2, True)


def test_a_local_encoder_is_recorded_by_its_whole_path(radi_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    found = radi_cli("train", "tiny", "retrieval.encoder=mine", "--dry-run", "--json").json()
    assert found["settings"]["retrieval"]["encoder"] == str((tmp_path / "mine").resolve())
