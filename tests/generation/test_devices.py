"""`eval.devices`."""

import json
import os
import signal
from pathlib import Path

import pytest
from runs_support import command, predictions, started, wait_until

pytestmark = pytest.mark.parametrize("trained", ["genie"], indirect=True)
# In bf16 a text can depend on its batch, and many steps leave time for a kill.
SETTINGS = ["eval.limit=17", "sample.batch_size=3", "sample.precision=bf16", "sample.steps=100"]


@pytest.fixture(autouse=True)
def on_cpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@pytest.mark.slow
def test_two_devices_write_what_one_does_also_after_a_kill(trained, radi_cli, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    expected = radi_cli("evaluate", trained, *SETTINGS, "--out", one, "--json").json()
    arguments = ["evaluate", trained, *SETTINGS, "eval.devices=2", "--out", two, "--json"]
    with started(command(arguments)) as process:
        wait_until(lambda: any(f.stat().st_size for f in two.glob("unfinished-*")), process)
        assert len(children(process)) == 2
        os.kill(process.pid, signal.SIGKILL)
        process.communicate(timeout=60)  # Its pipes close once the workers have ended too.
    assert not (two / "metrics.json").exists()
    journal = next(two.glob("unfinished-*"))
    kept = [
        json.loads(line)["answer"]["prediction"] for line in journal.read_text().split("\n")[1:]
    ]
    resumed = radi_cli(*arguments).json()
    assert resumed["cost"]["passes_per_example"] == expected["cost"]["passes_per_example"]
    assert resumed | {"cost": None} == expected | {"cost": None}
    assert predictions(two) == predictions(one)
    assert set(kept) <= set(predictions(one))


def test_a_refusal_in_the_workers_is_one_line(trained, radi_cli, tmp_path):
    result = radi_cli("evaluate", trained, "eval.devices=2", "sample.steps=9999", "--out", tmp_path)
    assert result.status == 2
    assert result.err.splitlines()[-1].startswith("error: sample.steps=9999")
