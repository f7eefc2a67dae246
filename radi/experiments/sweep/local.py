"""Running jobs side by side on this machine: each in its own process, on its own GPUs."""

from __future__ import annotations

import math
import os
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import Popen

from radi.console import notice
from radi.experiments.sweep.cells import Plan
from radi.experiments.sweep.jobs import Job, opened_sweep
from radi.experiments.sweep.processes import Forked, launched
from radi.progress import Progress
from radi.runs.atomic import write_text

_MOST_CPU_JOBS = 4
_SECONDS_BETWEEN_NEWS = 30
_TAIL_BYTES = 4096


def run_sweep(plan: Plan, at_once: int | None = None) -> None:
    """Run the unfinished cells on this machine."""
    with opened_sweep(plan) as jobs:
        _Scheduler(jobs, at_once).run()


@dataclass
class _Running:
    job: Job
    process: Popen[bytes] | Forked
    gpus: list[str]
    started: float = field(default_factory=time.monotonic)


class _Scheduler:
    """No pool of equal slots: jobs differ in their number of GPUs, and some wait for a training."""

    def __init__(self, jobs: Sequence[Job], at_once: int | None) -> None:
        from radi.runs.devices import core_count, visible_gpus

        self._waiting, self._total = list(jobs), len(jobs)
        self._running: list[_Running] = []
        gpus, cores = visible_gpus(), core_count()
        self._at_once = min(at_once or len(gpus) or min(cores, _MOST_CPU_JOBS), len(jobs) or 1)
        self._threads = max(cores // self._at_once, 1)
        self._gpus = dict.fromkeys(gpus, 0)
        """How many jobs each GPU has."""
        self._jobs_per_gpu = math.ceil(self._at_once / max(len(gpus), 1))
        on_cpus = sys.platform == "linux" and not gpus and all(job.devices == 1 for job in jobs)
        self._forks = on_cpus and len(jobs) > 1

    def run(self) -> None:
        """Run every job. One that fails leaves a note, and the others go on."""
        told = time.monotonic()
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            while self._waiting or self._running:
                self._start_what_fits()
                time.sleep(0.05)
                for ended in [one for one in self._running if one.process.poll() is not None]:
                    self._end(ended)
                if time.monotonic() - told > _SECONDS_BETWEEN_NEWS:
                    told = time.monotonic()
                    for one in self._running:
                        notice(f"  {one.job.title}: {_last_line(one.job.log) or 'starting'}")
        finally:
            signal.signal(signal.SIGTERM, previous)
            self._stop()

    def _start_what_fits(self) -> None:
        for job in list(self._waiting):
            if len(self._running) == self._at_once:
                return
            if job.after in [*self._waiting, *(one.job for one in self._running)]:
                continue
            if job.after and not job.after.result.exists():
                self._waiting.remove(job)
                self._fail(job, f"its model was not trained; see {job.after.log}")
                continue
            free = [gpu for gpu, load in self._gpus.items() if load < self._jobs_per_gpu]
            # A job that wants more GPUs than there are gets them all, and says what is wrong.
            wanted = min(job.devices, len(self._gpus))
            if len(free) >= wanted:
                self._start(job, sorted(free, key=self._gpus.__getitem__)[:wanted])

    def _start(self, job: Job, gpus: list[str]) -> None:
        environment = {"OMP_NUM_THREADS": str(max(self._threads // job.devices, 1)), **os.environ}
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        process = Forked(job, environment) if self._forks else launched(job, environment)
        for gpu in gpus:
            self._gpus[gpu] += 1
        self._waiting.remove(job)
        self._running.append(_Running(job, process, gpus))
        place = f" on GPU {','.join(gpus)}" if gpus else ""
        notice(f"Started {job.title}{place}; its log is {job.log.name}.")

    def _end(self, ended: _Running) -> None:
        self._running.remove(ended)
        for gpu in ended.gpus:
            self._gpus[gpu] -= 1
        job, status = ended.job, ended.process.poll() or 0
        if job.result.exists():
            took = Progress.format_interval(time.monotonic() - ended.started)
            notice(f"{self._count()} Finished {job.title} in {took}.")
        elif status < 0:
            self._fail(job, f"ended by {signal.Signals(-status).name}; see {job.log}")
        elif status:
            self._fail(job, f"{_last_line(job.log).removeprefix('error: ')} (see {job.log})")
        else:
            self._fail(job, "its data has no split to evaluate; name a folder with one")

    def _fail(self, job: Job, reason: str) -> None:
        write_text(job.failure, reason)
        notice(f"{self._count()} FAILED {job.title}: {reason}")

    def _count(self) -> str:
        return f"[{self._total - len(self._waiting) - len(self._running)}/{self._total}]"

    def _stop(self) -> None:
        if self._running:
            notice("Stopping; running cells save first. The same command resumes.")
        for one in self._running:
            one.process.terminate()
        for one in self._running:
            one.process.wait()


def _last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else ""
