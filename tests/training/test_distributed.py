import json
import shutil
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from runs_support import (
    FAMILIES,
    checkpoints,
    command,
    finish,
    losses,
    predictions,
    rows,
    started,
    training,
)
from slurm_support import free_port

from radi.config.training import TrainConfig
from radi.experiments.gpu_check.backbones import save_t5
from radi.runs.checkpoint import read_checkpoint
from radi.training.hardware import resolve_hardware
from radi.training.optimiser import adamw


@pytest.fixture(autouse=True)
def on_cpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def assert_same_run(run, reference, radi_cli, world_size=2):
    assert rows(run, "start")[-1]["world_size"] == world_size
    assert losses(run) == pytest.approx(losses(reference), rel=1e-4)
    assert [row["count"] for row in rows(run, "holdout")] == [7, 7]
    assert radi_cli("evaluate", run, "--out", run / "alone", "--overwrite").status == 0
    assert predictions(run / "eval/dev") == predictions(run / "alone")
    assert len(predictions(run / "alone")) == 7


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 8), st.integers(8, 70), st.none() | st.integers(2, 70))
def test_the_ranks_parts_cover_the_batch_once_and_in_order(devices, batch_size, micro):
    train = TrainConfig(devices=devices, batch_size=batch_size, micro_batch_size=micro)
    placement = resolve_hardware(train, launch=False)
    parts = [range(batch_size)[part] for rank in range(devices) for part in placement.parts(rank)]
    assert [at for part in parts for at in part] == list(range(batch_size))
    assert all(1 <= len(part) <= (micro or batch_size) for part in parts)


@pytest.mark.parametrize(
    ("trained", "strategy"),
    [
        ("genie", "ddp"),
        ("pointer", "fsdp"),
        pytest.param("genie", "fsdp", marks=pytest.mark.slow),
        pytest.param("pointer", "ddp", marks=pytest.mark.slow),
    ],
    indirect=["trained"],
)
def test_two_processes_train_as_one_does_and_hand_over_to_one(
    trained, radi_cli, tmp_path, strategy
):
    shared_out = ["train.devices=2", "train.micro_batch_size=3", f"train.strategy={strategy}"]
    arguments = training(tmp_path, *FAMILIES[trained.name])
    out, err = finish(command([*arguments, *shared_out, "--json"]))
    assert json.loads(out)["count"] == 7
    assert err.count("Step 3, holdout") == 1
    assert_same_run(tmp_path, trained, radi_cli)
    ours, theirs = (read_checkpoint(checkpoints(run)[-1]) for run in (tmp_path, trained))
    torch.testing.assert_close(ours.training_state, theirs.training_state, rtol=1e-4, atol=1e-6)

    checkpoints(tmp_path)[-1].unlink()
    assert radi_cli(*arguments).status == 0
    assert rows(tmp_path, "start")[-1]["resumed_from"] == 4
    assert_same_run(tmp_path, trained, radi_cli, world_size=1)


WATCHING_FSDP = """
import sys, torch.distributed as dist
from torch.distributed.fsdp._fully_shard import _fsdp_param_group as group
from radi.cli.app import run
from radi.training.module import Training

def reduce(parameters, gradients, *arguments, plain=group.foreach_reduce, **keywords):
    if dist.get_rank():
        print("reduces", *{str(one.param_dtype) for one in parameters})
    return plain(parameters, gradients, *arguments, **keywords)

def snapshot(self, plain=Training.snapshot):
    found = plain(self)
    if dist.get_rank():
        print("holds", len(found.raw) + len(found.ema) + sum(map(len, found.optimizer.values())))
    return found

group.foreach_reduce, Training.snapshot = reduce, snapshot
sys.exit(run(sys.argv[1:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "layer_calls"), [("genie", 2), ("pointer", 3), ("genie from T5", 6)]
)
def test_fsdp_halves_its_blocks_reduces_once_a_step_and_saves_on_one_rank(
    radi_cli, tmp_path, family, layer_calls
):
    own = FAMILIES.get(family, [f"model.genie.pretrained={save_t5(tmp_path / 't5')}"])
    own = [*own, "train.precision=bf16", "train.micro_batch_size=2", "train.steps=2"]
    assert radi_cli(*training(tmp_path / "one", *own)).status == 0
    (script := tmp_path / "watching.py").write_text(WATCHING_FSDP)
    arguments = training(tmp_path / "two", *own, "train.devices=2", "train.strategy=fsdp")
    lines = finish([sys.executable, script, *arguments])[0].splitlines()
    # In each of two steps, for the last of two batches alone.
    assert (lines.count("reduces torch.bfloat16"), lines.count("holds 0")) == (2 * layer_calls, 1)
    assert losses(tmp_path / "two") == pytest.approx(losses(tmp_path / "one"), rel=0.02)


def test_fp16_leaves_torch_its_foreach_optimiser():
    optimiser = adamw(torch.nn.Linear(1, 1), TrainConfig(), fused=False)
    assert (optimiser.defaults["fused"], optimiser.defaults["foreach"]) == (None, None)


@pytest.mark.parametrize("trained", ["genie"], indirect=True)
def test_two_torchrun_launchers_resume_a_run_as_two_nodes(trained, radi_cli, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run", symlinks=True)
    checkpoints(run)[-1].unlink()
    port = free_port()

    def launcher(node):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2"]
        place = [f"--node-rank={node}", "--master-addr=127.0.0.1", f"--master-port={port}"]
        return [*torchrun, *place, "-m", "radi", *training(run, "train.strategy=fsdp")]

    with started(launcher(1)) as second:
        finish(launcher(0))
        out, err = second.communicate(timeout=300)
    assert (second.returncode, out) == (0, ""), err
    assert rows(run, "start")[-1]["resumed_from"] == 4
    assert_same_run(run, trained, radi_cli)


def test_a_torch_that_cannot_shard_on_cpus_is_named(radi_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.delattr("torch.cpu.Stream.record_event", raising=False)
    result = radi_cli(*training(tmp_path, "train.devices=2", "train.strategy=fsdp"))
    assert (result.status, "set train.strategy=ddp" in result.err) == (2, True)


def test_an_error_among_several_ranks_is_told_once(tmp_path):
    settings = ["train.devices=2", "train.learning_rate=1e12", "eval.every=0"]
    _, err = finish(command(training(tmp_path, *settings)), status=2)
    assert err.count("is not finite") == 1
