"""Starting the kind of training that a config asks for, before anything heavy is imported."""

from __future__ import annotations

import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from radi.config.keys import flatten
from radi.config.recipes import recipe_text
from radi.config.schema import Config, family_fits_task
from radi.config.unread import unread_in_training, warn_of_unread
from radi.errors import RadiError
from radi.generation.preflight import check_model, check_paths
from radi.runs.folder import RunFolder

if TYPE_CHECKING:
    from radi.generation.evaluating import Evaluation


def check_run(config: Config, settings: Mapping[str, Any], here: bool = True) -> None:
    """`settings` are the user's changes to the recipe. Paths need only exist for a run `here`."""
    if here:
        check_paths(config)
        # A run that resumes no longer needs the model that it started from.
        if config.train.init and not RunFolder(Path(config.run.dir).expanduser()).saved_steps():
            check_model(config.train.init, {})
    # Training refuses such keys for a retriever, and a family that does not fit the task.
    if family_fits_task(config) and not config.retrieval.fine_tune:
        warn_of_unread(flatten(settings), unread_in_training(config))


def train_in_python(config: Config) -> None:
    """As `train_any`, for a caller that goes on afterwards: it raises, and never exits."""
    from radi.training.hardware import starts_processes

    try:
        _train_as_a_command(config) if starts_processes(config.train) else train_any(config)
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
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
        ) as job:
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
    if job.returncode:
        raise RadiError(refusal) if refusal else SystemExit(job.returncode)


def train_any(config: Config) -> Evaluation | None:
    """Train a retriever, a masked backbone or a generator. Each brings in its own libraries."""
    if config.retrieval.fine_tune:
        from radi.training.retriever import train_retriever

        train_retriever(config)
        return None
    if config.model.family == "masked":
        from radi.training.masked.run import train_masked

        return train_masked(config)
    from radi.training.run import train

    return train(config)
