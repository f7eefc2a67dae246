"""Starting a run: its quick checks, before anything heavy is imported, and a run from Python."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from radi.config.keys import flatten
from radi.config.recipes import recipe_text
from radi.config.schema import Config
from radi.errors import RadiError
from radi.models.keys import check_family, unread_in_training, warn_of_unread
from radi.registry import environment_for_child
from radi.retrieval.paths import check_paths
from radi.runs.folder import run_folder
from radi.store import check_model


def check_run(config: Config, settings: Mapping[str, Any], here: bool = True) -> None:
    """`settings` are the user's changes to the recipe. Paths need only exist for a run `here`."""
    if here:
        check_paths(config)
        # A run that resumes no longer needs the model that it started from.
        if config.train.init and not run_folder(config).saved_steps():
            check_model(config.train.init)
        check_family(config)
    warn_of_unread(unread_in_training(config, flatten(settings)))


def train_in_python(config: Config) -> None:
    """For a caller that goes on afterwards: it raises, and never exits."""
    from radi.training.hardware import starts_processes
    from radi.training.run import train

    try:
        if starts_processes(config.train):
            _train_as_a_command(config)
        else:
            train(config)
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:
            raise KeyboardInterrupt from None
        raise RadiError(
            f"{config.run.dir}: training stopped with status {stop.code}; the same call resumes"
        ) from None


def _train_as_a_command(config: Config) -> None:
    """Lightning starts further ranks by running the main script again, which a notebook lacks."""
    with TemporaryDirectory() as folder:
        recipe = Path(folder, "recipe.yaml")
        recipe.write_text(recipe_text(config), "utf-8")
        command = [sys.executable, "-m", "radi", "train", str(recipe)]
        with subprocess.Popen(
            command,
            env=os.environ | environment_for_child(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as job:
            refusal = _relay_notices(job)
    if job.returncode:
        raise RadiError(refusal) if refusal else SystemExit(job.returncode)


def _relay_notices(job: subprocess.Popen[str]) -> str:
    """Pass on the job's stderr until it ends, except for its error, which is returned."""
    refusal = ""
    try:
        for line in job.stderr or ():
            if line.startswith("error: "):
                refusal = line.removeprefix("error: ").strip()
            else:
                print(line, end="", file=sys.stderr, flush=True)
    except KeyboardInterrupt:
        job.terminate()  # It saves its step.
        print(job.communicate()[1], end="", file=sys.stderr)
        raise
    return refusal
