"""A training run as a SLURM job that requeues itself."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path

from radi.config.loading import recipe_text
from radi.config.paths import with_absolute_paths
from radi.config.schema import Config
from radi.console import notice
from radi.errors import RadiError
from radi.experiments.sbatch import job_name, output_line, sbatch, script, task_lines
from radi.runs.atomic import write_text
from radi.runs.fingerprint import fingerprint
from radi.runs.folder import RunFolder
from radi.training.checks import check_settings
from radi.training.hardware import place
from radi.training.inputs import read_inputs
from radi.training.retriever import retriever_to_train
from radi.training.starting import check_init, resume_step


def job_script(config: Config) -> str:
    """The script that `submit` would hand to sbatch. Nothing is written."""
    return _Job(config).script()


def submit(config: Config) -> str:
    """Check the run as training would, write its job into the run folder, and return the job id."""
    job = _Job(config)
    text = job.script()
    check_run(job.config, job.folder)
    write_text(job.recipe_file, job.recipe)
    write_text(job.script_file, text)
    job_id = sbatch(job.script_file)
    train = job.config.train
    notice(f"Submitted {train.nodes} node(s) of {train.devices} device(s). Output: {job.output}")
    return job_id


class _Job:
    def __init__(self, config: Config) -> None:
        # This machine's GPUs say nothing of the job's.
        train = config.train
        train = replace(train, devices=train.devices or 1, nodes=train.nodes or 1)
        self.config = replace(config, train=train)
        self.recipe = recipe_text(self.config)
        self.folder = RunFolder(Path(config.run.dir).expanduser().resolve())
        self.output = self.folder.path / "slurm.log"
        # Named by content, as an earlier job reads its own recipe again at each requeue.
        name = fingerprint([self.recipe, str(Path.cwd()), sys.executable])[:8]
        self.recipe_file = self.folder.path / "slurm" / f"job-{name}.yaml"
        self.script_file = self.recipe_file.with_suffix(".sh")

    def script(self) -> str:
        # Jobs of one name take turns, so a second one waits for the run folder.
        options = {"job-name": job_name(self.folder.path), "dependency": "singleton"}
        task = task_lines(["train", self.recipe_file], self.folder.checkpoints)
        options["output"] = str(self.output).replace("%", "%%")
        # SLURM drops backslashes from file names, and a directive has only one line.
        if not str(self.output).isprintable() or "\\" in str(self.output):
            options["output"] = os.devnull
            task.append(output_line(self.output))
        train = self.config.train
        return script(self.config.slurm, options, task, train.nodes or 1, train.devices or 1)


def check_run(config: Config, folder: RunFolder) -> None:
    """Raise now what would stop the job after its wait. The folder is only read."""
    config = with_absolute_paths(config)
    check_settings(config)
    train = config.train
    place(train, launch=False)
    if train.precision == "fp16" and not config.slurm.gpus:
        raise RadiError("train.precision=fp16 needs GPUs; use auto, or set slurm.gpus=true")
    inputs = read_inputs(config)
    if config.retrieval.fine_tune:
        retriever_to_train(config)
    folder.refuse_foreign_files()
    if folder.exists():
        folder.identity()
    if not resume_step(folder, config, inputs, tidy=False):
        check_init(config)
