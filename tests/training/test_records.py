"""What a reader needs to trust a figure stands beside it."""

import json

import pytest
from runs_support import rows, training

from radi.config.loading import load_config, recipe_names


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
    assert config.data.path == ("sample" if on_the_sample else "allenai/common_gen")


def test_a_missing_dev_split_is_named_before_training(radi_cli, tmp_path):
    pairs = "".join(f"word{at} run,Sentence {at}.\n" for at in range(40))
    for split in ("train", "test"):
        (tmp_path / f"{split}.csv").write_text(f"concepts,target\n{pairs}")
    refusal = radi_cli(*training(tmp_path / "run", f"data.path={tmp_path}")).refusal()
    assert "has no dev split" in refusal
    assert not (tmp_path / "run").exists()
