"""Small training runs, in this process or in their own, and ways to look at what they leave."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import torch

from radi.runs.checkpoint import read_checkpoint

SMALL_POINTER = [
    "model.family=pointer",
    "model.pointer.width=32",
    "model.pointer.feed_forward=64",
    "model.pointer.decoder_layers=1",
    "model.pointer.common_words=40",
    "sample.temperature=0",
    "sample.candidates=3",
]
FAMILIES = {"genie": [], "pointer": SMALL_POINTER}


def training(folder, *overrides):
    """The arguments of a short run of `tiny`."""
    quick = ["train.steps=6", "train.log_every=1", "train.checkpoint_every=2", "eval.every=3"]
    return ["train", "tiny", f"run.dir={folder}", *quick, "eval.limit=7", *overrides]


def command(arguments):
    return [sys.executable, "-m", "radi", *map(str, arguments)]


@contextmanager
def started(argv, **options):
    """A process in a group of its own, which is ended whatever the test does."""
    process = subprocess.Popen(
        argv,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def finish(argv, status=0, **options):
    with started(argv, **options) as process:
        out, err = process.communicate(timeout=900)
    assert process.returncode == status, err
    assert "Traceback" not in err, err
    return out, err


def wait_until(condition, process):
    deadline = time.monotonic() + 600
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def rows(folder, event):
    path = folder / "log.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [row for row in map(json.loads, lines) if row["event"] == event]


def losses(folder):
    return [row["loss"] for row in rows(folder, "train")]


def predictions(folder):
    lines = (folder / "predictions.jsonl").read_text().splitlines()
    return [json.loads(line)["prediction"] for line in lines]


def checkpoints(folder):
    return sorted((folder / "checkpoints").glob("step-*.ckpt"))


def assert_identical_state(first, second):
    ours, theirs = (read_checkpoint(checkpoints(folder)[-1]) for folder in (first, second))
    assert ours.step == theirs.step
    for part in ("raw", "ema", "optimizer", "training_state"):
        torch.testing.assert_close(getattr(ours, part), getattr(theirs, part), rtol=0, atol=0)
    weights = [(folder / "model/model.safetensors").read_bytes() for folder in (first, second)]
    assert weights[0] == weights[1]
    assert losses(first) == losses(second)
