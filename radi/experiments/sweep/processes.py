"""A job's process on this machine, whose output goes to its log and which stops with the sweep."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import radi
from radi.errors import RadiError
from radi.experiments.children import become_child, fork_server
from radi.experiments.sweep.jobs import Job
from radi.training.signals import signal_at_parents_death


def launched(job: Job, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """The job as a `radi` command."""
    # So that the jobs of a killed sweep save and free their GPUs.
    stop_with_the_sweep = partial(signal_at_parents_death, signal.SIGTERM)
    with job.log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "radi", *job.arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            preexec_fn=stop_with_the_sweep if sys.platform == "linux" else None,
        )


class Forked:
    """The job as a call of `radi.train` or `radi.evaluate`, with the methods of a `Popen`.

    It starts seconds sooner, but only suits a job of one CPU process.
    """

    def __init__(self, job: Job, environment: Mapping[str, str]) -> None:
        # The server's libraries read this as they load.
        os.environ["OMP_NUM_THREADS"] = environment["OMP_NUM_THREADS"]
        job.log.touch()
        work: Callable[[], object] = partial(radi.train, job.recipe)
        if job.model:
            out = job.result.parent
            work = partial(radi.evaluate, job.model, out=out, recipe=job.recipe, overwrite=True)
        self._process = fork_server().Process(target=_work, args=(work, job.log, environment))
        self._process.start()

    def poll(self) -> int | None:
        return self._process.exitcode

    def terminate(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        self._process.join()


def _work(work: Callable[[], object], log: Path, environment: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    become_child(log, when_orphaned=lambda: os.kill(os.getpid(), signal.SIGTERM))
    try:
        work()
    except RadiError as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
