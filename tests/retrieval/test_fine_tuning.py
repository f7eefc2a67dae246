import json
import math
import signal
import subprocess
import sys

import pytest
import torch
from runs_support import rows as logged
from safetensors.torch import load_file

from radi.config.recipes import load_config
from radi.errors import RadiError
from radi.models.retrievers.dpr import DualEncoder, contrastive_loss, false_negatives
from radi.runs.checkpoint import read_checkpoint
from radi.tasks.base import task_of
from radi.training.module import Training
from radi.training.run import train

# No query shares a word with its reference, so only training can match them.
QUERIES = ["onion", "sofa", "beach", "frisbee", "rice", "bikes", "kitchen", "chef"]
SCRIPT = """
import sys
from radi.config.recipes import load_config
from radi.training.run import train

train(load_config("dpr", sys.argv[1:]))
"""


@pytest.fixture
def keys(write_corpus, sentences, encoder, tmp_path):
    rows = [
        {"concepts": [q, "warm"], "references": [s]}
        for q, s in zip(QUERIES, sentences, strict=True)
    ]
    data = write_corpus(map(json.dumps, rows), "train.jsonl")
    fixed = f"""data.path={data} data.holdout=0 retrieval.encoder={encoder} train.batch_size=7
        train.learning_rate=3e-3 train.warmup_steps=1 train.log_every=1 train.precision=fp32"""
    return lambda run, *more: [*fixed.split(), f"run.dir={tmp_path / run}", *more]


def losses(run):
    rows = map(json.loads, (run / "log.jsonl").read_text().splitlines())
    return [row["loss"] for row in rows if "loss" in row]


def weights(run):
    return load_file(run / "model/passage/model.safetensors")


def test_the_loss_excuses_other_right_answers():
    queries, passages = ["q", "q", "r"], ["A.", "B.", "C.", "a", "D."]
    loss = contrastive_loss(torch.zeros(3, 5), false_negatives(queries, passages))
    assert loss == pytest.approx((2 * math.log(3) + math.log(5)) / 3)


def test_hard_negatives_are_hits_that_miss_a_concept(keys, write_corpus, sentences):
    corpus = write_corpus(["A warm onion.", "Onion soup."])
    config = load_config("dpr", keys("run", f"retrieval.corpus={corpus}"))
    task = task_of(config)
    first = DualEncoder.training_setup.with_passages(task, task.training_data())[0][0]
    assert {p.text for p in first.passages} == {"Onion soup.", sentences[2], sentences[4]}


@pytest.mark.parametrize("pair", [False, True])
def test_fine_tuning_teaches_each_query_its_reference(
    keys, tiny_model, corpus, build, hits, sentences, tmp_path, pair
):
    towers = [
        f"retrieval.encoder={tiny_model('DPRContextEncoder')}",
        f"retrieval.query_encoder={tiny_model('DPRQuestionEncoder', seed=1)}",
    ]
    train(load_config("dpr", keys("run", "train.steps=60", *(towers if pair else []))))
    index = build(corpus, "--kind=dpr", "--encoder", tmp_path / "run")
    assert [hits(index, f"{query} warm")[0]["text"] for query in QUERIES] == sentences
    assert (tmp_path / "run/model/query").exists() == pair


def test_the_task_text_is_refused(keys):
    with pytest.raises(RadiError, match=r"leave data\.task unset"):
        train(load_config("dpr", keys("run", "data.task=text")))


def test_a_stopped_run_resumes_to_the_same_weights(keys, tmp_path, monkeypatch):
    def train_into(run):
        train(load_config("dpr", keys(run, "train.steps=6", "model.dropout=0.1")))

    def stop_at_three(module, *arguments):
        if module.step == 3:
            signal.raise_signal(signal.SIGTERM)

    train_into("whole")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(Training, "on_after_backward", stop_at_three)
        train_into("stopped")
    assert len(losses(tmp_path / "stopped")) == 4
    for _ in range(2):
        train_into("stopped")
        assert losses(tmp_path / "stopped") == losses(tmp_path / "whole")
        torch.testing.assert_close(
            weights(tmp_path / "stopped"), weights(tmp_path / "whole"), rtol=0, atol=0
        )


@pytest.mark.slow
def test_two_devices_share_their_negatives(keys, tmp_path, monkeypatch):
    # With a large epsilon, AdamW's step shows the gradient's size and not only its sign.
    settings = ["train.steps=4", "train.adam_eps=1", "train.clip=0", "train.learning_rate=0.05"]
    train(load_config("dpr", keys("one", *settings, "train.devices=1")))
    (tmp_path / "train.py").write_text(SCRIPT)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    two = keys("two", *settings, "train.devices=2")
    subprocess.run([sys.executable, tmp_path / "train.py", *two], check=True)
    assert losses(tmp_path / "two") == pytest.approx(losses(tmp_path / "one"), rel=1e-3)
    torch.testing.assert_close(
        weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-4
    )


def test_a_generators_key_is_refused(keys):
    with pytest.raises(RadiError, match="micro_batch_size has no effect"):
        train(load_config("dpr", keys("run", "train.micro_batch_size=2")))


def test_a_retrievers_run_is_refused_as_a_model(keys, radi_cli, tmp_path):
    train(load_config("dpr", keys("run", "train.steps=1")))
    for model in ("run", "run/model", *(tmp_path / "run/checkpoints").iterdir()):
        assert "holds a retriever" in radi_cli("generate", tmp_path / model, "dog").refusal()


def test_another_encoder_does_not_keep_the_recipes_query_encoder():
    assert "question_encoder" in load_config("radi4gcr").retrieval.query_encoder
    assert load_config("radi4gcr", ["retrieval.encoder=a"]).retrieval.query_encoder is None
    both = ["retrieval.query_encoder=b", "retrieval.encoder=a"]
    assert load_config("radi4gcr", both).retrieval.query_encoder == "b"


def test_the_holdout_chooses_the_best_encoder_and_averages_are_exported_on_request(keys, tmp_path):
    scored = ["data.holdout=2", "eval.every=2", "eval.metrics=[rouge_l]", "train.export=best"]
    train(load_config("dpr", keys("raw", "train.steps=4", *scored)))
    holdout = logged(tmp_path / "raw", "holdout")
    assert [(row["step"], [*row["scores"]]) for row in holdout] == [
        (2, ["rouge_l"]),
        (4, ["rouge_l"]),
    ]
    best = max(holdout, key=lambda row: (row["scores"]["rouge_l"], row["step"]))["step"]
    saved = read_checkpoint(tmp_path / f"raw/checkpoints/step-{best:07}.ckpt")
    for name, weight in weights(tmp_path / "raw").items():
        assert torch.equal(weight, saved.raw[f"passage.network.{name}"])

    train(load_config("dpr", keys("ema", "train.steps=4", "train.ema_decay=0.9")))
    saved = read_checkpoint(tmp_path / "ema/checkpoints/step-0000004.ckpt")
    name = "embeddings.word_embeddings.weight"
    assert torch.equal(weights(tmp_path / "ema")[name], saved.ema[f"passage.network.{name}"])
    assert not torch.equal(weights(tmp_path / "ema")[name], saved.raw[f"passage.network.{name}"])
