import os
import random
import resource
import shutil
import signal
import time

import pytest
from runs_support import (
    FAMILIES,
    assert_identical_state,
    checkpoints,
    command,
    finish,
    rows,
    started,
    training,
    wait_until,
)

import radi
from radi.config.bundled import SAMPLE
from radi.runs.checkpoint import read_checkpoint

# Dropout, and so few timesteps that the loss-aware sampler soon leaves its uniform phase.
STATEFUL = ["model.dropout=0.1", "model.genie.diffusion_steps=8", "eval.every=40"]
LONG = [*STATEFUL, "train.steps=120", "train.micro_batch_size=3", "train.checkpoint_every=7"]


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / trained.name, symlinks=True)


def again(run, *overrides):
    return training(run, *FAMILIES[run.name], *overrides)


def reached(run, step):
    return lambda: any(row["step"] >= step for row in rows(run, "train"))


@pytest.mark.slow
@pytest.mark.parametrize("devices", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_run_killed_again_and_again_ends_bit_identical(tmp_path, family, devices):
    def job(name):
        settings = [*LONG, *FAMILIES[family], f"train.devices={devices}"]
        return command(training(tmp_path / name, *settings))

    run, chance = tmp_path / "killed", random.Random(0)
    finish(job("unbroken"))
    with started(job("killed")) as process:
        wait_until(reached(run, chance.randrange(20, 45)), process)
        time.sleep(chance.random() / 20)
        process.kill()
    with started(job("killed")) as process:
        wait_until(reached(run, 60), process)

        def frozen_in_a_save():
            if not any((run / "checkpoints").glob(".step*.partial")):
                return False
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            saving = any((run / "checkpoints").glob(".step*.partial"))
            if not saving:
                process.send_signal(signal.SIGCONT)
            return saving

        wait_until(frozen_in_a_save, process)
        process.kill()
    finish(job("killed"))

    assert_identical_state(run, tmp_path / "unbroken")
    first, second, third = (row["resumed_from"] for row in rows(run, "start"))
    assert 0 == first < second < third
    assert rows(run, "holdout") == rows(tmp_path / "unbroken", "holdout")
    assert not list(run.rglob("*.partial"))


def test_each_signal_saves_first_and_a_second_job_is_refused(radi_cli, tmp_path):
    settings = [*LONG, "train.checkpoint_every=1000", "eval.every=0", "train.workers=1"]
    run, stopped_at = tmp_path / "stopped", 0
    for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGINT):
        with started(command(training(run, *settings))) as process:
            wait_until(reached(run, stopped_at + 5), process)
            if number == signal.SIGTERM:
                process.send_signal(signal.SIGSTOP)
                assert "another job is writing" in radi_cli(*training(run, *settings)).refusal()
                process.send_signal(signal.SIGCONT)
            os.killpg(process.pid, number)
            _, err = process.communicate(timeout=300)
        assert process.returncode == 128 + number, err
        assert "Traceback" not in err
        assert rows(run, "start")[-1]["resumed_from"] == stopped_at
        stopped_at = rows(run, "train")[-1]["step"]
        assert read_checkpoint(checkpoints(run)[-1]).step == stopped_at
    assert radi.load(run).stored.origin["step"] == stopped_at
    assert radi_cli(*training(run, *settings)).status == 0
    assert radi_cli(*training(tmp_path / "unbroken", *settings)).status == 0
    assert_identical_state(run, tmp_path / "unbroken")


@pytest.mark.parametrize("damage", ["cut", "emptied", "zeroed"])
def test_a_torn_checkpoint_falls_back_to_the_one_before(trained, copy, radi_cli, damage):
    newest = checkpoints(copy)[-1]
    whole = newest.read_bytes()
    half = len(whole) // 2
    torn = {
        "cut": whole[:half],
        "emptied": b"",
        "zeroed": whole[:half] + bytes(4096) + whole[half + 4096 :],
    }
    newest.write_bytes(torn[damage])
    result = radi_cli(*again(copy))
    assert f"warning: {newest} is truncated or damaged" in result.err
    assert rows(copy, "start")[-1]["resumed_from"] == 4
    assert_identical_state(copy, trained)


def test_a_finished_run_trains_no_further_until_it_is_extended(trained, copy, radi_cli):
    assert radi_cli(*again(copy)).status == 0
    assert_identical_state(copy, trained)
    assert radi_cli(*again(copy, "train.steps=9")).status == 0
    assert [row["resumed_from"] for row in rows(copy, "start")] == [0, 6, 6]
    assert [row["step"] for row in rows(copy, "train")] == list(range(1, 10))
    assert radi.load(copy).stored.origin["step"] == 9


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("retrieval.top_k=3", "retrieval.top_k=2, not 3"),
        ("seed=1", "seed=0, not 1"),
        ("train.batch_size=4", "train.batch_size=8, not 4"),
        ("train.steps=5", "past train.steps=5"),
    ],
)
def test_a_setting_that_makes_another_run_is_refused_by_name(copy, radi_cli, setting, message):
    before = (copy / "config.yaml").read_text()
    assert message in radi_cli(*again(copy, setting)).refusal()
    assert (copy / "config.yaml").read_text() == before


def test_data_may_move_but_not_change(copy, radi_cli, tmp_path):
    data = shutil.copytree(SAMPLE, tmp_path / "moved")
    moved = [f"data.path={data}", f"retrieval.corpus={data / 'corpus.txt'}"]
    assert radi_cli(*again(copy, *moved)).status == 0
    (data / "corpus.txt").write_text("Another corpus altogether.\n")
    assert "other contents of retrieval.corpus" in radi_cli(*again(copy, *moved)).refusal()
    lines = (data / "train.jsonl").read_text().splitlines()
    (data / "train.jsonl").write_text("\n".join(lines[1:]))
    assert "other contents of data.path" in radi_cli(*again(copy, moved[0])).refusal()


def test_the_starting_model_may_go_but_not_change(copy, radi_cli, tmp_path):
    tuning = training(
        tmp_path / "tuned", *FAMILIES[copy.name], f"train.init={copy}", "eval.every=0"
    )
    assert radi_cli(*tuning).status == 0
    (copy / "model/.DS_Store").write_bytes(b"\0")  # Which must not block its new weights.
    assert radi_cli(*again(copy, "train.steps=7")).status == 0
    assert "other contents of its starting model" in radi_cli(*tuning).err.splitlines()[-1]
    shutil.rmtree(copy)
    assert radi_cli(*tuning).status == 0


def test_a_full_disk_leaves_the_previous_checkpoint_usable(copy, radi_cli):
    before = {path: path.read_bytes() for path in checkpoints(copy)}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (min(map(len, before.values())) // 2, limits[1]))
    try:
        result = radi_cli(*again(copy, "train.steps=8"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 2
    assert "step-0000008.ckpt: cannot write" in result.err.splitlines()[-1]
    assert "free some disk space" in result.err
    assert {path: path.read_bytes() for path in checkpoints(copy)} == before
    assert not list(copy.rglob("*.partial"))
    assert radi_cli(*again(copy, "train.steps=8")).status == 0
    assert rows(copy, "start")[-1]["resumed_from"] == 6
