"""The commands behind tests/stored/format-N/release, and the program that stores their files.

    PYTHONPATH=RELEASE_CHECKOUT python tests/release_support.py tests/stored/format-N/release

To stay small, a later format takes its data and models from the first. The run and two
evaluations are really killed, part of the way.
"""

import json
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import typer.main

from radi.cli.app import app, run
from radi.config.keys import all_keys

FIRST = Path(__file__).resolve().parent / "stored/format-1/release"
INPUTS = ("backbone", "genie-export", "train.csv", "train.jsonl", "dpr.yaml", "dpr.safetensors")
QUICK = ["data.path=sample", "eval.limit=2", "eval.metrics=[rouge_l]", "eval.protocol=nlg-eval"]
ANSWER = ["evaluate", "backbone", "data.path=train.csv", "masked.batch_size=1", "--out=answers"]
ANSWER_AT_LENGTH = [*ANSWER, "masked.precision=fp32", "masked.min_length=1"]
WRITE = ["evaluate", "genie-export", *QUICK, "eval.trace=0", "sample.batch_size=1"]
GRID = "set: {retrieval.corpus: sample, data.limit: 9}\ngrid: {evaluate: copy}\n"
SWEEP = ["sweep", "grid.yaml", "run.dir=sweep", *QUICK[:2], "eval.metrics=rouge_l", QUICK[3]]


def interface():
    """What `--help` and docs/configuration.md show."""
    commands = typer.main.get_command(app).commands
    return {
        "flags": {
            name: [flag for one in command.params for flag in one.opts if flag.startswith("-")]
            for name, command in commands.items()
        },
        "defaults": {name: key.default for name, key in all_keys().items()},
        "choices": {name: list(key.choices) for name, key in all_keys().items() if key.choices},
    }


def add_inputs(folder):
    for name in INPUTS:
        if not (folder / name).exists():
            (shutil.copytree if (FIRST / name).is_dir() else shutil.copy)(
                FIRST / name, folder / name
            )


def _kill(arguments, owner, method, is_due):
    original = getattr(owner, method)

    def fatal(*given):
        original(*given)
        if is_due(*given):
            os.kill(os.getpid(), signal.SIGKILL)

    child = os.fork()
    if not child:
        with patch.object(owner, method, fatal):
            os._exit(run(arguments))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def main(folder):
    from radi.evaluation.journal import Journal
    from radi.training.tracking import Recorder

    folder.mkdir(parents=True)
    add_inputs(folder)
    os.chdir(folder)
    os.environ["RADI_CACHE"] = str(Path("cache").absolute())
    Path("pinned.json").write_text(json.dumps(interface()) + "\n")
    Path("grid.yaml").write_text(GRID)
    # Paths stay relative, so that the folder can be copied.
    with patch("radi.config.keys.absolute", str):
        for command in (WRITE, [*WRITE, "sample.steps=2"], SWEEP):
            assert run(command) == 0
        for command in (ANSWER_AT_LENGTH, [*WRITE, "sample.clamp=false"]):
            _kill(command, Journal, "add", lambda _, outputs: outputs)
        training = ["train", "dpr.yaml", "run.dir=dpr"]
        _kill(training, Recorder, "record", lambda _, event, step, row: step == 5)
    for path in map(Path, (*INPUTS, "cache", "sweep/jobs", "sweep/report")):
        (shutil.rmtree if path.is_dir() else os.remove)(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
