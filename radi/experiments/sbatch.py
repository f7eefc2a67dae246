"""Job scripts that requeue themselves, and handing them to sbatch."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from radi.config.slurm import SlurmConfig
from radi.console import notice
from radi.errors import RadiError
from radi.runs.fingerprint import fingerprint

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
# sbatch lets these variables override a script's own options.
_OPTION_OF = {
    "SBATCH_TIMELIMIT": "time",
    "SBATCH_ARRAY_INX": "array",
    "SBATCH_NO_REQUEUE": "requeue",
}


def script(
    slurm: SlurmConfig,
    options: Mapping[str, object],
    task: Sequence[str],
    nodes: int = 1,
    devices: int = 1,
    gpus: int | None = None,
) -> str:
    """A job's text. The lines of `task` set the variables that `task_lines` does.

    Each of a node's `devices` is a process. `gpus` is for one process that needs several.
    """
    _check_slurm_keys(slurm)
    values = {
        **options,
        "partition": slurm.partition,
        "account": slurm.account,
        "nodes": nodes,
        "ntasks-per-node": devices,
        "cpus-per-task": slurm.cpus_per_device,
        # For the node, not for each task: Lightning picks a task's GPU among all of them.
        "gres": f"gpu:{gpus or devices}" if slurm.gpus else None,
        "time": slurm.minutes,
        "signal": f"B:USR1@{slurm.warning_seconds}",
        "open-mode": "append",
    }
    asked = [f"--{name}={value}" for name, value in values.items() if value]
    seconds = int(slurm.warning_seconds * _SHARE_FOR_SAVING)
    return "\n".join(
        [
            "#!/bin/bash",
            *map(_directive, [*asked, "--requeue", *slurm.options]),
            "",
            *_assignments(workdir=Path.cwd(), python=sys.executable, save_seconds=seconds),
            *task,
            "",
            _BODY.read_text(encoding="utf-8"),
        ]
    )


def task_lines(arguments: Sequence[object], checkpoints: Path, failure: object = "") -> list[str]:
    """`radi`'s arguments, where its checkpoints appear, and a file to note a failure in."""
    command = f"arguments=({shlex.join(map(str, arguments))})"
    return [command, *_assignments(checkpoints=checkpoints, failure=failure)]


def output_line(log: Path) -> str:
    return f"exec >>{shlex.quote(str(log))} 2>&1"


def job_name(folder: Path) -> str:
    label = re.sub(r"[^\w.-]", "_", folder.name, flags=re.ASCII)[:40]
    return f"{label}-{fingerprint(str(folder))[:6]}"


def _assignments(**variables: object) -> list[str]:
    return [f"{name}={shlex.quote(str(value))}" for name, value in variables.items()]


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


def sbatch(script: Path) -> str:
    if not shutil.which("sbatch"):
        raise RadiError(f"sbatch is not on PATH; on a SLURM login node, submit {script}")
    done = subprocess.run(
        ["sbatch", "--parsable", script],
        capture_output=True,
        text=True,
        errors="replace",
        env=_job_environment(script),
    )
    answer = re.search(r"^(\d+)(;.*)?$", done.stdout, flags=re.MULTILINE)
    if done.returncode or not answer:
        said = " ".join((done.stderr + done.stdout).replace("sbatch: error:", "").split())
        raise RadiError(f"sbatch did not take {script} ({said}); change the slurm keys")
    if done.stderr.strip():
        notice(done.stderr.strip())
    return answer[1]


def _job_environment(script: Path) -> dict[str, str]:
    """This environment, less what would override `script` or describes a job that we are in."""
    inherited = re.compile(r"SLURM_(?!CONF|JWT|CLUSTERS)|SRUN_")
    in_job = "SLURM_JOB_ID" in os.environ
    options = re.findall(r"^#SBATCH --([a-z-]+)", script.read_text("utf-8"), flags=re.MULTILINE)
    overriding = {f"SBATCH_{option.upper().replace('-', '_')}" for option in options}
    overriding |= {name for name, option in _OPTION_OF.items() if option in options}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in overriding and not (in_job and inherited.match(name))
    }
