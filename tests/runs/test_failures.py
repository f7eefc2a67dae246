"""Whatever ends one rank ends the job, and the first rank tells why."""

import os
import signal

import pytest
from nodes_support import HUNG, cluster
from runs_support import assert_identical_state, checkpoints, rows, training

TWO_NODES = ["train.nodes=2", "train.devices=1"]
PATCH = """
import os, signal, time, torch
from radi.errors import RadiError
from radi.models.generator import Generator
from radi.training.module import Training, _Steps

def instead(self, *arguments, plain={method}, **keywords):
    if not ({when}):
        return plain(self, *arguments, **keywords)
    {action}

{method} = instead
"""
OUT_OF_MEMORY = "raise torch.OutOfMemoryError('no room for 2 GiB')"
REFUSE = "raise RadiError('a.txt: bad; mend it')"
DIE = "os.kill(os.getpid(), signal.SIGKILL)"
WORK_LONG = "time.sleep(3600)"


def patch(method, action, when="True"):
    return PATCH.format(method=method, action=action, when=when)


def errors(err):
    return [line for line in err.splitlines() if line.startswith("error: ")]


@pytest.fixture(scope="module")
def job():
    with cluster() as run:
        yield run


@pytest.mark.parametrize(
    ("action", "status", "told"),
    [
        (OUT_OF_MEMORY, 1, "OutOfMemoryError: no room for 2 GiB"),
        (REFUSE, 2, "a.txt: bad; mend it"),
        ("raise SystemExit(0)", 1, "SystemExit"),
    ],
    ids=["crash", "refusal", "exit"],
)
def test_a_failed_rank_does_not_wait_for_the_long_work_of_another(
    job, tmp_path, action, status, told
):
    nodes = [patch("Generator.generate", one) for one in (WORK_LONG, action)]
    first, second = job(training(tmp_path, *TWO_NODES, "eval.every=1"), *nodes)
    assert (first.status, second.err) == (status, ""), first.err
    assert second.status != HUNG
    [line] = errors(first.err)
    assert "rank 1" in line and told in line
    assert ("Traceback" in first.err) == (action == OUT_OF_MEMORY)


def test_a_batch_that_only_the_second_rank_refuses_is_one_line(job, tmp_path):
    refusing = patch("_Steps.__getitem__", "return RadiError('a.txt: bad; mend it')")
    first, _ = job(training(tmp_path, *TWO_NODES), "", refusing)
    assert (first.status, "Traceback" in first.err) == (2, False), first.err
    assert errors(first.err)[0].endswith("a.txt: bad; mend it")


def test_a_crash_of_the_first_rank_ends_the_others_in_silence(job, tmp_path):
    nodes = [patch("Generator.generate", one) for one in (OUT_OF_MEMORY, WORK_LONG)]
    first, second = job(training(tmp_path, *TWO_NODES, "eval.every=1"), *nodes)
    assert (first.status, first.err.count("no room for 2 GiB\n")) == (1, 1), first.err
    assert second == (0, "")


def test_a_signal_to_one_rank_is_no_failure_but_saves_the_step(job, tmp_path):
    asking = "signal.raise_signal(signal.SIGTERM); return plain(self, *arguments, **keywords)"
    signalled = patch("Training.training_step", asking)
    first, second = job(training(tmp_path, *TWO_NODES), "", signalled)
    assert (first.status, errors(first.err), second) == (128 + signal.SIGTERM, [], (0, ""))
    assert [path.name for path in checkpoints(tmp_path)] == ["step-0000001.ckpt"]


def test_a_sharded_job_that_loses_a_node_ends_and_resumes_bit_identical(job, tmp_path):
    def arguments(name):
        return training(tmp_path / name, *TWO_NODES, "train.strategy=fsdp", "model.dropout=0.1")

    killed = patch("Training.training_step", DIE, when="self.step == 5")
    first, second = job(arguments("killed"), "", killed)
    assert (first.status, second.status) == (1, -signal.SIGKILL), first.err
    assert "was killed" in errors(first.err)[0] and "Traceback" not in first.err
    for name in ("killed", "unbroken"):
        first, second = job(arguments(name), "", "")
        assert (first.status, second) == (0, (0, "")), first.err
    assert [row["resumed_from"] for row in rows(tmp_path / "killed", "start")] == [0, 4]
    assert_identical_state(tmp_path / "killed", tmp_path / "unbroken")


IN_EACH_WORKER = """
import os, time
if "RANK" in os.environ:
    from radi.models.generator import Generator

    def generate(self, *arguments, **keywords):
        if os.environ["RANK"] == "1":
            raise MemoryError("no room for 2 GiB")
        time.sleep(120)

    Generator.generate = generate
"""


@pytest.mark.parametrize("trained", ["genie"], indirect=True)
def test_an_evaluation_on_several_devices_quotes_the_one_that_failed(
    trained, radi_cli, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(IN_EACH_WORKER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    keys = ["eval.devices=2", "sample.batch_size=2"]
    result = radi_cli("evaluate", trained, *keys, "--out", tmp_path / "out")
    [line] = errors(result.err)
    assert "process 1" in line and "MemoryError: no room for 2 GiB" in line
