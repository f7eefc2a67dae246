"""What stops a job before its hours are spent."""

import os
import subprocess
import sys

import pytest
import torch
from runs_support import rows, training
from support import ROOT

from radi.experiments.gpu_check.backbones import SMALL_BERT, save_bert
from radi.runs import devices

A100, V100, P100 = "NVIDIA A100, {}.54.15, 8.0", "Tesla V100, {}.82, 7.0", "Tesla P100, {}.82, 6.0"


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a shell script on the path, on a machine without other GPUs or SLURM."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)

    def write(name, body):
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
        return folder / name

    devices._cards.cache_clear()
    yield write
    devices._cards.cache_clear()


@pytest.mark.parametrize(
    "asked", ["train.accelerator=gpu", "CUDA_VISIBLE_DEVICES=0,1", "SLURM_JOB_GPUS=0"]
)
def test_a_job_that_asked_for_gpus_and_sees_none_refuses(
    program, radi_cli, tmp_path, monkeypatch, asked
):
    key = [asked] if asked.startswith("train") else []
    if not key:
        monkeypatch.setenv(*asked.split("="))
    assert asked in radi_cli(*training(tmp_path / "run", *key)).refusal()
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("card", "cuda", "cause", "remedy"),
    [
        (A100.format(550), "13.0", "driver 580, and this machine has 550", "torch==2.10.0"),
        (A100.format(470), "13.0", "this machine has 470", "update the driver"),
        (A100.format(580), None, "lacks CUDA", "--force-reinstall torch;"),
        (V100.format(580), "13.0", "no kernels for the Tesla V100", "torch==2.10.0"),
    ],
)
def test_a_torch_that_does_not_fit_the_card_gets_one_line(
    program, radi_cli, tmp_path, monkeypatch, card, cuda, cause, remedy
):
    program("nvidia-smi", f"echo '{card}'")
    monkeypatch.setattr("torch.version.cuda", cuda)
    if "V100" in card:
        monkeypatch.setattr("torch.cuda.is_available", lambda: True)
        monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
        monkeypatch.setattr("torch.cuda.get_device_capability", lambda gpu: (7, 0))
        monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_120", "compute_120"])
    refusal = radi_cli(*training(tmp_path / "run")).refusal()
    assert cause in refusal
    assert remedy in refusal


def test_on_an_old_driver_the_cpu_is_used_on_request_or_with_a_warning(
    program, radi_cli, tmp_path, monkeypatch
):
    program("nvidia-smi", f"echo '{A100.format(535)}'")
    monkeypatch.setattr("torch.version.cuda", "13.0")
    run = tmp_path / "run"
    assert radi_cli(*training(run, "train.accelerator=cpu")).status == 0
    assert "CPU" in rows(run, "start")[0]["hardware"]
    result = radi_cli("generate", run, "dog ball")
    assert (result.status, result.err.count("running on the CPU, as torch")) == (0, 1)


@pytest.mark.parametrize(
    ("programs", "build"),
    [
        ({}, "cpu"),
        ({"sbatch": ""}, "pinned"),
        ({"nvidia-smi": f"echo '{A100.format(580)}'"}, "pinned"),
        ({"nvidia-smi": f"echo '{A100.format(570)}'"}, "2.10.0"),
        ({"nvidia-smi": f"echo '{A100.format(580)}'; echo '{V100.format(580)}'"}, "2.10.0"),
        ({"nvidia-smi": f"echo '{P100.format(535)}'"}, "2.7.1"),
    ],
)
def test_make_install_picks_the_torch_that_fits(program, tmp_path, programs, build):
    for name, body in programs.items():
        program(name, body)
    uv = program("uv", f'echo "$@" > {tmp_path}/asked')
    # Without site-packages, as in a new environment.
    script = [sys.executable, "-S", ROOT / "scripts/pick_torch.py", uv, tmp_path / "pins"]
    subprocess.run(script, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    pins = set((tmp_path / "pins").read_text().splitlines())
    changed = pins - set((ROOT / "constraints.txt").read_text().splitlines())
    assert changed == ({f"torch=={build}"} if build[0].isdigit() else set())
    asked = (tmp_path / "asked").read_text() if (tmp_path / "asked").exists() else ""
    assert ("--torch-backend cpu" in asked) == (build == "cpu")


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("data.path=/nowhere/data", "/nowhere/data"),
        ("retrieval.corpus=/nowhere/corpus", "/nowhere/corpus"),
        ("train.init=/nowhere/model", "/nowhere/model"),
        ("model.pretrained=/nowhere/bert", "/nowhere/bert"),
        ("eval.metrics=[meteor]", "Java"),
    ],
)
@pytest.mark.parametrize("flag", ["--check", "--slurm"])
def test_what_is_missing_fails_the_check_and_a_submission(
    program, radi_cli, tmp_path, monkeypatch, flag, setting, named
):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    program("sbatch", "echo 1")
    assert named in radi_cli(*training(tmp_path / "run", setting), flag).refusal()
    assert not (tmp_path / "run").exists()


def test_sampling_that_the_model_could_not_do_fails_the_check(radi_cli, tmp_path):
    command = training(tmp_path / "run", "sample.steps=9999")
    assert "does not fit this model's schedule" in radi_cli(*command, "--check").refusal()


def test_a_backbone_without_its_weights_fails_the_check(radi_cli, tmp_path):
    bert = save_bert(tmp_path / "bert", num_hidden_layers=1, **SMALL_BERT)
    command = ["train", "spread-cpu", f"model.pretrained={bert}", "eval.metrics=[f1]", "--check"]
    command += ["data.holdout=2", f"run.dir={tmp_path / 'run'}"]
    assert radi_cli(*command).out.startswith("Nothing is missing")
    (bert / "model.safetensors").unlink()
    assert "has no weights" in radi_cli(*command).refusal()


def test_the_memory_estimate_follows_the_settings(radi_cli, tmp_path):
    def memory(*settings):
        arguments = training(tmp_path, "train.accelerator=cpu", *settings)
        found = radi_cli(*arguments, "--check", "--json").json()
        return found["parameters"], {name: gb * 1e9 for name, gb in found["memory_gb"].items()}

    parameters, plain = memory()
    assert sum(plain.values()) - plain["activations"] == pytest.approx(20 * parameters)
    assert memory("train.micro_batch_size=4")[1]["activations"] == plain["activations"] / 2
    assert 0 < memory("train.gradient_checkpointing=true")[1]["activations"] < plain["activations"]
    if hasattr(torch.cpu.Stream, "record_event"):
        sharded = memory("train.devices=2", "train.strategy=fsdp")[1]
        assert sharded == pytest.approx({name: size / 2 for name, size in plain.items()})
