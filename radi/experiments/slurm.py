"""SLURM jobs that requeue themselves: their scripts, and handing them to sbatch.

Not submitit: its job loads a pickle, so its script is of no use to a dry run.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.recipes import recipe_text
from radi.config.schema import Config
from radi.config.training import SlurmConfig
from radi.console import notice
from radi.errors import RadiError
from radi.runs.atomic import write_text
from radi.runs.fingerprint import fingerprint
from radi.runs.folder import RunFolder

_BODY = Path(__file__).with_name("slurm_job.sh")
_LOG = "slurm.log"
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


class Size(NamedTuple):
    nodes: int
    processes: int
    """On each node, as are the `gpus`."""
    gpus: int


def job_script(config: Config, standalone: bool = False) -> str:
    """What `submit` would hand to sbatch. A `standalone` one writes its own folder and recipe."""
    config = _as_a_job(config)
    folder, recipe = _folder(config), _recipe_file(config)
    options, lines = _options_of_one_job(job_name(folder.path), folder.path / _LOG, standalone)
    task = [*task_lines(["train", recipe], folder.checkpoints), *lines]
    if standalone:
        writes = "mkdir -p {} && printf %s {} >{}"
        words = (recipe.parent, recipe_text(config), recipe)
        task.append(writes.format(*(shlex.quote(str(word)) for word in words)))
    return script(config.slurm, options, task, size_of_training(config))


def check_job(config: Config) -> dict[str, Any]:
    """Raise now what would stop the job after its wait."""
    from radi.training.preflight import check

    _check_slurm_keys(config.slurm)
    if config.train.precision == "fp16" and not config.slurm.gpus:
        raise RadiError("train.precision=fp16 needs GPUs; use auto, or set slurm.gpus=true")
    return check(_as_a_job(config), here=False)


def submit(config: Config) -> str:
    """Check the run as training would, write its job into the run folder, and return the job id."""
    config = _as_a_job(config)
    memory, recipe = sum(check_job(config)["memory_gb"].values()), _recipe_file(config)
    write_text(recipe, recipe_text(config))
    job_id = sbatch(job_script(config), recipe.with_suffix(".sh"))
    notice(
        f"Submitted {config.train.nodes} node(s) of {config.train.devices} device(s), each of "
        f"which needs about {memory:.1f} GB. Output: {_folder(config).path / _LOG}"
    )
    return job_id


def command_job(
    arguments: Sequence[str], slurm: SlurmConfig, results: Path, devices: int, dry_run: bool
) -> str:
    """Submit another command than `train` and return the job's id, or with `dry_run` the script.

    It resumes by itself, from what it leaves in `results`.
    """
    name = f"{arguments[0]}-{fingerprint(arguments, str(Path.cwd()))[:8]}"
    log = Path("runs", "slurm", f"{name}.log").absolute()
    options, lines = _options_of_one_job(name, log, standalone=dry_run)
    text = script(slurm, options, [*task_lines(arguments, results), *lines], Size(1, 1, devices))
    if dry_run:
        return text
    job_id = sbatch(text, log.with_suffix(".sh"))
    notice(f"Submitted. Output: {log}")
    return job_id


def size_of_training(config: Config) -> Size:
    devices = config.train.devices or 1
    return Size(config.train.nodes or 1, devices, devices)


def _as_a_job(config: Config) -> Config:
    """With its hardware spelled out, as this machine's GPUs say nothing of the job's."""
    size = size_of_training(config)
    train = replace(config.train, devices=size.processes, nodes=size.nodes)
    if config.slurm.gpus and train.accelerator == "auto":
        train.accelerator = "gpu"
    return replace(config, train=train)


def _folder(config: Config) -> RunFolder:
    return RunFolder(Path(config.run.dir).expanduser().resolve())


def _recipe_file(config: Config) -> Path:
    """Named by content, as an earlier job reads its own recipe again at each requeue."""
    name = fingerprint([recipe_text(config), str(Path.cwd()), sys.executable])[:8]
    return _folder(config).path / "slurm" / f"job-{name}.yaml"


def _options_of_one_job(name: str, log: Path, standalone: bool) -> tuple[dict[str, str], list[str]]:
    """Also the lines that send its output to `log`, where no option can."""
    # Jobs of one name take turns, so a second one waits for the first one's folder.
    options = {"job-name": name, "dependency": "singleton"}
    # SLURM makes no folder, and drops backslashes from file names. A directive has only one line.
    absent = standalone and not log.parent.is_dir()
    if absent or not str(log).isprintable() or "\\" in str(log):
        lines = [f"mkdir -p {shlex.quote(str(log.parent))}", output_line(log)]
        return options | {"output": os.devnull}, lines
    return options | {"output": str(log).replace("%", "%%")}, []


def script(
    slurm: SlurmConfig, options: Mapping[str, object], task: Sequence[str], size: Size
) -> str:
    """A job's text. The lines of `task` set the variables that `task_lines` does."""
    _check_slurm_keys(slurm)
    values = {
        **options,
        "partition": slurm.partition,
        "account": slurm.account,
        "nodes": size.nodes,
        "ntasks-per-node": size.processes,
        "cpus-per-task": slurm.cpus_per_device,
        # For the node, not for each task: Lightning picks a task's GPU among all of them.
        "gres": f"gpu:{size.gpus}" if slurm.gpus else None,
        "mem": slurm.memory,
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
    """`radi`'s arguments, where it saves its work, and a file to note a failure in."""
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
    if slurm.memory and not re.fullmatch(r"\d+[KMGT]B?|0", slurm.memory, re.IGNORECASE):
        raise RadiError(f"slurm.memory cannot be {slurm.memory!r}; give a size such as 64G")
    texts = [("partition", slurm.partition), ("account", slurm.account)]
    for name, text in texts + [("options", option) for option in slurm.options]:
        if text and not text.isprintable():
            raise RadiError(f"slurm.{name} cannot be {text!r}; sbatch takes one line of text")
    for option in slurm.options:
        name = option.partition("=")[0]
        if not re.fullmatch(r"--[a-z][a-z-]*", name):
            raise RadiError(f"slurm.options cannot hold {option!r}; write --name or --name=value")
        if slurm.memory and name in ("--mem", "--mem-per-cpu", "--mem-per-gpu"):
            raise RadiError(f"slurm.options cannot hold {name} beside slurm.memory; keep one")
        if name in _SET_BY_KEY:
            raise RadiError(f"slurm.options cannot hold {name}; set {_SET_BY_KEY[name]}")


def sbatch(text: str, path: Path) -> str:
    """Save a script at `path`, submit it, and return the job's id."""
    write_text(path, text)
    if not shutil.which("sbatch"):
        raise RadiError(f"sbatch is not on PATH; on a SLURM login node, submit {path}")
    done = subprocess.run(
        ["sbatch", "--parsable", path],
        capture_output=True,
        text=True,
        errors="replace",
        env=_job_environment(text),
    )
    answer = re.search(r"^(\d+)(;.*)?$", done.stdout, flags=re.MULTILINE)
    if done.returncode or not answer:
        said = " ".join((done.stderr + done.stdout).replace("sbatch: error:", "").split())
        raise RadiError(f"sbatch did not take {path} ({said}); change the slurm keys")
    if done.stderr.strip():
        notice(done.stderr.strip())
    return answer[1]


def _job_environment(text: str) -> dict[str, str]:
    """This environment, less what would override the script, or describes an enclosing job."""
    inherited = re.compile(r"SLURM_(?!CONF|JWT|CLUSTERS)|SRUN_")
    in_job = "SLURM_JOB_ID" in os.environ
    options = re.findall(r"^#SBATCH --([a-z-]+)", text, flags=re.MULTILINE)
    overriding = {f"SBATCH_{option.upper().replace('-', '_')}" for option in options}
    overriding |= {name for name, option in _OPTION_OF.items() if option in options}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in overriding and not (in_job and inherited.match(name))
    }
