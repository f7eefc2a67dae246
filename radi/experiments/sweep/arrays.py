"""A sweep's jobs as SLURM arrays: one for each size of job, and later ones for what must wait."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence

from radi.console import notice
from radi.errors import RadiError
from radi.experiments.slurm import (
    Size,
    job_name,
    output_line,
    sbatch,
    script,
    size_of_training,
    task_lines,
)
from radi.experiments.sweep.cells import Plan
from radi.experiments.sweep.jobs import Job, opened_sweep, unfinished_jobs
from radi.runs.folder import RunFolder

_LONGEST_ARRAY = 1000  # SLURM's default MaxArraySize allows no more.
_OWN_OPTIONS = ("--array", "--dependency", "--job-name")
_UNTRAINED = '{ echo "its model was not trained" >"$failure"; exit 1; }'


def submit_sweep(plan: Plan, at_once: int | None = None) -> list[str]:
    """Submit the unfinished cells, and return the arrays' ids."""
    _refuse_own_options(plan)
    _refuse_while_queued(plan)
    array_of: dict[str, str] = {}
    with opened_sweep(plan) as jobs:
        for number, members in enumerate(_arrays(jobs)):
            awaited = sorted({array_of[job.after.name] for job in members if job.after})
            path = plan.folder / "jobs" / f"array-{number}.sh"
            array = sbatch(_array_script(members, awaited, at_once), path)
            array_of |= dict.fromkeys((job.name for job in members), array)
    if jobs:
        notice(f"Submitted {len(jobs)} job(s); their logs go to {plan.folder / 'jobs'}.")
    notice(f"For the tables and figures: radi report {shlex.quote(str(plan.folder))}")
    return list(dict.fromkeys(array_of.values()))


def array_scripts(plan: Plan, at_once: int | None = None) -> list[str]:
    """What `submit_sweep` would submit, less the ids of the arrays that a later one waits for."""
    _refuse_own_options(plan)
    return [_array_script(members, [], at_once) for members in _arrays(unfinished_jobs(plan))]


def _arrays(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    alike: dict[object, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: job.after is not None):
        alike.setdefault((job.after is None, _size(job), repr(job.config.slurm)), []).append(job)
    for members in alike.values():
        for start in range(0, len(members), _LONGEST_ARRAY):
            yield members[start : start + _LONGEST_ARRAY]


def _size(job: Job) -> Size:
    return Size(1, 1, job.devices) if job.model else size_of_training(job.config)


def _array_script(jobs: Sequence[Job], awaited: Sequence[str], at_once: int | None) -> str:
    options = {
        "job-name": job_name(jobs[0].sweep),
        "array": f"0-{len(jobs) - 1}" + (f"%{at_once}" if at_once else ""),
        # Not afterok: one failed run would hold back the evaluations of all the others.
        "dependency": ":".join(["afterany", *awaited]) if awaited else None,
        "output": os.devnull,
    }
    lines = ["case $SLURM_ARRAY_TASK_ID in"]
    for number, job in enumerate(jobs):
        checkpoints = RunFolder(job.sweep / job.name).checkpoints
        own = [output_line(job.log), *task_lines(job.arguments, checkpoints, job.failure)]
        if job.after:
            trained = shlex.quote(str(job.after.result))
            own.append(f"[[ -e {trained} ]] || {_UNTRAINED}")
        lines += [f"{number})", *(f"    {line}" for line in own), "    ;;"]
    return script(jobs[0].config.slurm, options, [*lines, "esac"], _size(jobs[0]))


def _refuse_own_options(plan: Plan) -> None:
    for option in {option for cell in plan.cells for option in cell.config.slurm.options}:
        name = option.partition("=")[0]
        if name in _OWN_OPTIONS:
            raise RadiError(f"slurm.options cannot hold {name} in a sweep, which sets it itself")


def _refuse_while_queued(plan: Plan) -> None:
    if not shutil.which("squeue"):
        return
    asked = ["squeue", "--noheader", f"--name={job_name(plan.folder)}", "--format=%F"]
    queued = subprocess.run(asked, capture_output=True, text=True).stdout.split()
    if queued:
        raise RadiError(
            f"{plan.folder}: its job {queued[0]} is still queued; wait for it, or scancel it"
        )
