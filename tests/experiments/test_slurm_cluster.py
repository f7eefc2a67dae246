"""Jobs on a real SLURM."""

import getpass
import json
import sys
from pathlib import Path

import pytest
from slurm_support import (
    AWKWARD,
    free_port,
    local_cluster,
    slurm,
    stand_in_python,
    text_of,
    wait_until,
)

from radi.runs.folder import RunFolder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, local_cluster(patch):
        yield


class Job:
    patience = 90

    def __init__(self, job_id, folder):
        self.id, self.folder = job_id, RunFolder(folder)

    def field(self, name):
        return slurm("squeue", "-h", "--states=all", "-j", self.id, "-O", f"{name}:200")

    def output(self):
        return text_of(self.folder.path / "slurm.log")

    def wait(self, condition):
        wait_until(condition, lambda: f"{self.field('State')}\n{self.output()}", self.patience)

    def wait_for_tasks(self, count):
        self.wait(lambda: self.output().count("task ready") >= count)

    def end(self):
        """The last state, and how often the job was requeued."""
        self.wait(lambda: self.field("State") in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"))
        return self.field("State"), int(self.field("RestartCnt"))


@pytest.fixture
def start(cluster, radi_cli, tmp_path, monkeypatch):
    """Submit `tiny`. With a behaviour, the stand-in trains in its place."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MASTER_PORT", str(free_port()))
    stand_in = stand_in_python(tmp_path)

    def submit(behaviour, *overrides, name=AWKWARD):
        if behaviour:
            behave(behaviour)
            monkeypatch.setattr(sys, "executable", stand_in)
        result = radi_cli("train", "tiny", f"run.dir={name}", *overrides, "--slurm", "--json")
        return Job(result.json()["job"], tmp_path / name)

    yield submit
    slurm("scancel", "--user", getpass.getuser())
    wait_until(lambda: not slurm("squeue", "-h"))


def behave(behaviour):
    Path("behaviour").write_text(behaviour)


def pre_empt():
    assert slurm("sbatch", "-p", "urgent", "-N2", "--exclusive", "-o", "/dev/null", "--wrap=true")


@pytest.mark.parametrize("name", [AWKWARD, "two\nlines \\ %j"])
def test_each_task_sees_all_gpus_of_its_node_and_text_stays_text(start, name):
    comment = f"{AWKWARD} \\ end"
    job = start(
        "finish",
        "train.nodes=2",
        "train.devices=2",
        f"slurm.options=--comment={comment}",
        name=name,
    )
    assert job.end() == ("COMPLETED", 0)
    assert job.output().count("task ready, GPUs: 0,1\n") == 4
    assert job.field("Comment") == comment


def test_the_time_limit_saves_and_requeues(start):
    job = start("train", "train.devices=2", "slurm.minutes=30", "slurm.warning_seconds=600")
    job.wait_for_tasks(2)
    behave("finish")
    slurm("scontrol", "update", f"JobId={job.id}", "TimeLimit=10")
    job.wait(lambda: job.field("RestartCnt") == "1")
    assert job.folder.saved_steps() == [1]
    assert job.end() == ("COMPLETED", 1)
    assert job.output().count("task ready") == 4


@pytest.mark.parametrize("partition", ["plain", "graceful"])
def test_pre_emption_saves_and_requeues_but_a_later_failure_does_not(start, partition):
    job = start("train", "train.nodes=2", f"slurm.partition={partition}")
    job.wait_for_tasks(2)
    behave("fail")
    pre_empt()
    assert job.end() == ("FAILED", 1), job.output()
    assert job.folder.saved_steps() == [1], job.output()


def test_scancel_saves_and_ends_the_job_and_the_next_one_has_waited(start):
    job = start("train", "train.devices=2")
    job.wait_for_tasks(2)
    second = start("finish", "train.devices=2", "train.steps=80")
    second.wait(lambda: second.field("Reason") == "Dependency")
    slurm("scancel", job.id)
    assert job.end() == ("CANCELLED", 0)
    assert job.folder.saved_steps() == [1], job.output()
    assert second.end() == ("COMPLETED", 0)
    output = job.output()
    assert output.index(f"job {job.id}: stopped") < output.index(f"job {second.id}: allocation")


def test_one_failing_task_ends_the_job(start):
    assert start("fail", "train.nodes=2").end() == ("FAILED", 0)


def test_an_unknown_partition_is_one_line(cluster, radi_cli, tmp_path):
    result = radi_cli("train", "tiny", f"run.dir={tmp_path}", "slurm.partition=typo", "--slurm")
    assert "invalid partition specified: typo" in result.refusal()


def test_training_on_two_nodes_loses_no_step_to_a_warning_or_to_pre_emption(start):
    settings = ("train.steps=300", "train.log_every=1", "train.checkpoint_every=1000")
    cheap = ("eval.every=0", "eval.limit=5", "slurm.cpus_per_device=1", "slurm.gpus=false")
    job = start(None, "train.nodes=2", "train.workers=1", *settings, *cheap)
    job.patience = 900

    def rows(having):
        lines = text_of(job.folder.log).split("\n")[:-1]
        return [row for row in map(json.loads, lines) if having in row]

    def trains_in(allocation):
        starts = rows("resumed_from")
        return len(starts) == allocation and len(rows("loss")) > starts[-1]["resumed_from"]

    job.wait(lambda: trains_in(1))
    slurm("scancel", "--batch", "--signal=USR1", job.id)
    job.wait(lambda: trains_in(2))
    pre_empt()
    assert job.end() == ("COMPLETED", 2), job.output()

    assert "did not stop in time" not in job.output()
    starts = rows("resumed_from")
    assert [row["world_size"] for row in starts] == [2, 2, 2]
    for row, name in zip(starts[1:], ("SIGUSR1", "SIGTERM"), strict=True):
        assert f"Stopped by {name}. Saved step {row['resumed_from']};" in job.output()
    assert [row["step"] for row in rows("loss")] == list(range(1, 301))
    assert json.loads((job.folder.evaluations / "dev/metrics.json").read_text())["count"] == 5
