"""A training run as a SLURM job that requeues itself."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from radi.config.loading import to_yaml
from radi.config.paths import with_absolute_paths
from radi.config.schema import Config
from radi.config.slurm import SlurmConfig
from radi.console import notice
from radi.errors import RadiError
from radi.generation.locating import open_model
from radi.runs.atomic import write_text
from radi.runs.fingerprint import fingerprint
from radi.runs.folder import RunFolder
from radi.training.checks import check_settings
from radi.training.hardware import place
from radi.training.inputs import read_inputs
from radi.training.retriever import retriever_to_train
from radi.training.starting import resume_step

_BODY = Path(__file__).with_name("slurm_job.sh")
# The rest of the warning time is kept for the requeue.
_SHARE_FOR_SAVING = 0.9
_SET_BY_KEY = {
    "--nodes": "train.nodes",
    "--ntasks": "train.devices",
    "--ntasks-per-node": "train.devices",
    "--gpus-per-task": "train.devices",
    "--time": "slurm.minutes",
    "--signal": "slurm.warning_seconds",
}


def job_script(config: Config) -> str:
    """The script that `submit` would hand to sbatch. Nothing is written."""
    return _Job(config).script()


def submit(config: Config) -> str:
    """Check the run as training would, write its job into the run folder, and return the job id."""
    job = _Job(config)
    script = job.script()
    _check_run(job.config, job.folder)
    write_text(job.recipe_file, job.recipe)
    write_text(job.script_file, script)
    job_id = _sbatch(job.script_file)
    train = job.config.train
    notice(f"Submitted {train.nodes} node(s) of {train.devices} device(s). Output: {job.output}")
    return job_id


class _Job:
    def __init__(self, config: Config) -> None:
        _check_slurm_keys(config.slurm)
        # This machine's GPUs say nothing of the job's.
        train = config.train
        train = replace(train, devices=train.devices or 1, nodes=train.nodes or 1)
        self.config = replace(config, train=train)
        self.recipe = to_yaml(self.config)
        if "${" in self.recipe:
            raise RadiError("a setting holds '${', which a job's recipe cannot keep; rename it")
        self.folder = RunFolder(Path(config.run.dir).expanduser().resolve())
        self.output = self.folder.path / "slurm.log"
        # Named by content, as an earlier job reads its own recipe again at each requeue.
        name = fingerprint([self.recipe, str(Path.cwd()), sys.executable])[:8]
        self.recipe_file = self.folder.path / "slurm" / f"job-{name}.yaml"
        self.script_file = self.recipe_file.with_suffix(".sh")

    def script(self) -> str:
        variables = {
            "workdir": Path.cwd(),
            "python": sys.executable,
            "recipe": self.recipe_file,
            "checkpoints": self.folder.checkpoints,
            "save_seconds": int(self.config.slurm.warning_seconds * _SHARE_FOR_SAVING),
        }
        lines = ["#!/bin/bash", *map(_directive, self._options()), ""]
        if not self._slurm_can_name_output():
            lines.append(f"exec >>{shlex.quote(str(self.output))} 2>&1")
        lines += [f"{name}={shlex.quote(str(value))}" for name, value in variables.items()]
        return "\n".join([*lines, "", _BODY.read_text(encoding="utf-8")])

    def _options(self) -> list[str]:
        train, slurm, folder = self.config.train, self.config.slurm, self.folder.path
        label = re.sub(r"[^\w.-]", "_", folder.name, flags=re.ASCII)[:40]
        output = str(self.output).replace("%", "%%")
        values = {
            # Jobs of one name take turns, so a second one waits for the run folder.
            "job-name": f"{label}-{fingerprint(str(folder))[:6]}",
            "dependency": "singleton",
            "partition": slurm.partition,
            "account": slurm.account,
            "nodes": train.nodes,
            "ntasks-per-node": train.devices,
            "cpus-per-task": slurm.cpus_per_device,
            # For the node, not for each task: Lightning picks a task's GPU among all of them.
            "gres": f"gpu:{train.devices}" if slurm.gpus else None,
            "time": slurm.minutes,
            "signal": f"B:USR1@{slurm.warning_seconds}",
            "output": output if self._slurm_can_name_output() else os.devnull,
            "open-mode": "append",
        }
        ours = [f"--{name}={value}" for name, value in values.items() if value]
        return [*ours, "--requeue", *slurm.options]

    def _slurm_can_name_output(self) -> bool:
        # SLURM drops backslashes from file names, and a directive has only one line.
        return str(self.output).isprintable() and "\\" not in str(self.output)


def _directive(option: str) -> str:
    """An #SBATCH line. sbatch has its own quoting, and expands no variables."""
    name, equals, value = option.partition("=")
    if re.search(r"""[\s"'#\\]""", value):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"#SBATCH {name}{equals}{value}"


def _check_slurm_keys(slurm: SlurmConfig) -> None:
    if slurm.warning_seconds >= slurm.minutes * 60:
        raise RadiError(
            f"slurm.warning_seconds={slurm.warning_seconds} leaves none of "
            f"slurm.minutes={slurm.minutes} for training; lower it, or raise the minutes"
        )
    texts = [("partition", slurm.partition), ("account", slurm.account)]
    for name, text in texts + [("options", option) for option in slurm.options]:
        if text and not text.isprintable():
            raise RadiError(f"slurm.{name} cannot be {text!r}; sbatch takes one line of text")
    for option in slurm.options:
        name = option.partition("=")[0]
        if not re.fullmatch(r"--[a-z][a-z-]*", name):
            raise RadiError(f"slurm.options cannot hold {option!r}; write --name or --name=value")
        if name in _SET_BY_KEY:
            raise RadiError(f"slurm.options cannot hold {name}; set {_SET_BY_KEY[name]}")


def _check_run(config: Config, folder: RunFolder) -> None:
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
    if not resume_step(folder, config, inputs, tidy=False) and train.init:
        open_model(train.init)


def _sbatch(script: Path) -> str:
    if not shutil.which("sbatch"):
        raise RadiError(f"sbatch is not on PATH; on a SLURM login node, submit {script}")
    done = subprocess.run(
        ["sbatch", "--parsable", script],
        capture_output=True,
        text=True,
        errors="replace",
        env=_job_environment(),
    )
    answer = re.search(r"^(\d+)(;.*)?$", done.stdout, flags=re.MULTILINE)
    if done.returncode or not answer:
        said = " ".join((done.stderr + done.stdout).replace("sbatch: error:", "").split())
        raise RadiError(f"sbatch did not take {script} ({said}); change the slurm keys")
    if done.stderr.strip():
        notice(done.stderr.strip())
    return answer[1]


def _job_environment() -> dict[str, str]:
    """This environment, less the description of a job that we may be submitting from."""
    inherited = re.compile(r"SLURM_(?!CONF|JWT|CLUSTERS)|SRUN_")
    in_job = "SLURM_JOB_ID" in os.environ
    return {k: v for k, v in os.environ.items() if not (in_job and inherited.match(k))}
