"""`make test-gpu` runs these."""

import pytest
import torch
from runs_support import FAMILIES, checkpoints, command, finish, losses, rows, training

import radi
from radi.runs.checkpoint import read_checkpoint

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize("family", FAMILIES),
]
INPUTS = [["dog", "frisbee", "catch"], ["chef", "onion", "chop", "knife"]]


def train(folder, family, *overrides):
    # Without a metric that tokenises, these also run where spaCy cannot be installed.
    settings = [*FAMILIES[family], "train.devices=1", "eval.metrics=[coverage]", *overrides]
    finish(command(training(folder, *settings)))
    return folder


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("auto", 0.1), ("fp16", 0.2)])
def test_a_gpu_follows_the_cpus_loss_curve(tmp_path, monkeypatch, family, precision, tolerance):
    on_gpu = train(tmp_path / "gpu", family, f"train.precision={precision}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert losses(on_gpu) == pytest.approx(losses(train(tmp_path / "cpu", family)), rel=tolerance)
    assert "CPU" not in rows(on_gpu, "start")[0]["hardware"]


def test_fp16_resumes_with_its_loss_scale(tmp_path, family):
    settings = ["train.precision=fp16", "train.gradient_checkpointing=true"]
    train(tmp_path, family, *settings)
    newest = checkpoints(tmp_path)[-1]
    scaler = read_checkpoint(newest).loss_scaler
    newest.unlink()
    train(tmp_path, family, *settings)
    assert scaler["scale"] > 0
    assert read_checkpoint(newest).loss_scaler == scaler


def test_a_gpu_writes_the_cpus_sentences(tmp_path, family):
    run = train(tmp_path, family)
    assert radi.load(run).generate(INPUTS) == radi.load(run, device="cpu").generate(INPUTS)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
@pytest.mark.parametrize("strategy", ["ddp", "fsdp"])
def test_two_gpus_train_as_one_does(tmp_path, family, strategy):
    two = train(tmp_path / "two", family, "train.devices=2", f"train.strategy={strategy}")
    assert losses(two) == pytest.approx(losses(train(tmp_path / "one", family)), rel=1e-3)
