"""A sweep from its plan to its last cell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from filelock import FileLock, Timeout

from radi.console import notice
from radi.data.corpus import corpus_files
from radi.data.datasets import available_splits
from radi.data.hub import is_hub_dataset
from radi.errors import RadiError
from radi.experiments.manifest import MANIFEST, read_manifest
from radi.experiments.sweep.cells import Plan
from radi.experiments.sweep.jobs import Job, unfinished_jobs
from radi.experiments.sweep.local import LocalLauncher
from radi.runs.atomic import write_error
from radi.runs.folder import RunFolder


def run_sweep(plan: Plan, at_once: int | None = None) -> None:
    """Run the unfinished cells on this machine."""
    with opened_sweep(plan) as jobs:
        LocalLauncher(jobs, at_once).run()


@contextmanager
def opened_sweep(plan: Plan) -> Iterator[list[Job]]:
    """Hold the sweep's folder, record its cells, and write its unfinished jobs' recipes."""
    folder, jobs = plan.folder, unfinished_jobs(plan)
    if RunFolder(folder).exists():
        raise RadiError(f"{folder}: is a single run's folder; choose another run.dir for the sweep")
    check_shared_inputs(jobs)
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=2)
    except Timeout as error:
        raise RadiError(f"{folder}: another sweep is running here; wait for it to end") from error
    except OSError as error:
        raise write_error(folder, error) from error
    try:
        _record(plan)
        for job in jobs:
            job.prepare()
        finished = sum(cell.finished(folder) for cell in plan.manifest.cells)
        notice(f"Sweep folder: {folder}. {finished} of {len(plan.cells)} cells are finished.")
        yield jobs
    finally:
        lock.release()


def check_shared_inputs(jobs: Sequence[Job], download: bool = True) -> None:
    """A wrong path that every cell has is the user's to mend at once, not each cell's failure."""
    data = {job.config.data.path for job in jobs}
    if (
        len(data) == 1
        and jobs[0].config.data.task != "qa"
        and (download or not is_hub_dataset(*data))
    ):
        available_splits(*data)
    retrievals = [job.config.retrieval for job in jobs]
    corpora = {() if one.fallback or one.chunk_characters else (*one.corpus,) for one in retrievals}
    if len(corpora) == 1 and (corpus := corpora.pop()):
        corpus_files(corpus)


def _record(plan: Plan) -> None:
    if (plan.folder / MANIFEST).exists():
        current = {cell.results for cell in plan.manifest.cells}
        earlier = read_manifest(plan.folder).cells
        if left := sum(c.finished(plan.folder) for c in earlier if c.results not in current):
            notice(f"{left} finished cell(s) of other settings stay in the folder, unreported.")
    plan.manifest.write(plan.folder)
