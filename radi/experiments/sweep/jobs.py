"""The `radi` commands that a sweep's unfinished cells still need, and the sweep's lock."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from radi.config.recipes import recipe_text
from radi.config.schema import Config
from radi.console import notice, warn
from radi.data.corpus import corpus_files
from radi.data.hub import is_hub_dataset, is_missing_folder
from radi.errors import RadiError
from radi.experiments.manifest import MANIFEST, failure_note, read_manifest
from radi.experiments.sweep.cells import Plan, Planned
from radi.experiments.sweep.outdated import set_aside
from radi.retrieval.search import models_in_use
from radi.runs.atomic import write_error, write_text
from radi.runs.folder import RunFolder
from radi.tasks.base import task_of


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    """For progress lines."""
    sweep: Path
    config: Config
    result: Path
    """The file that says that it has finished."""
    devices: int
    model: str | None = None
    """The MODEL that it evaluates. A job without one trains."""
    after: Job | None = None

    @property
    def recipe(self) -> Path:
        return self.sweep / "jobs" / f"{self.name}.yaml"

    @property
    def log(self) -> Path:
        return self.sweep / "jobs" / f"{self.name}.log"

    @property
    def failure(self) -> Path:
        return failure_note(self.sweep, self.name)

    @property
    def arguments(self) -> list[str]:
        """Those of the `radi` command."""
        if not self.model:
            return ["train", str(self.recipe)]
        out = str(self.result.parent)
        return ["evaluate", self.model, "--out", out, "--overwrite", "--recipe", str(self.recipe)]

    def prepare(self) -> None:
        write_text(self.recipe, recipe_text(self.config))
        self.failure.unlink(missing_ok=True)


def unfinished_jobs(plan: Plan) -> list[Job]:
    """A job comes later in the list than the one that it waits for."""
    jobs: dict[str, Job] = {}
    for planned in plan.cells:
        cell = planned.cell
        if cell.finished(plan.folder):
            continue
        training = _training(plan.folder, planned)
        if training:
            training = jobs.setdefault(training.name, training)
        if cell.name != cell.run:
            jobs[cell.name] = _evaluation(plan.folder, planned, training)
    return list(jobs.values())


def _training(folder: Path, planned: Planned) -> Job | None:
    run, config = planned.cell.run, planned.training
    if run is None or config is None:
        return None
    result = folder / run / "eval" / config.eval.split / "metrics.json"
    if result.exists():
        return None
    return Job(run, _title(planned), folder, config, result, config.train.devices or 1)


def _evaluation(folder: Path, planned: Planned, after: Job | None) -> Job:
    cell, config = planned.cell, planned.config
    result = folder / cell.results / "metrics.json"
    model = cell.model or str(folder / str(cell.run))
    # Only a model from elsewhere can be large enough to need several GPUs.
    devices = max((config.train.devices or 1) if cell.model else 1, config.eval.devices)
    return Job(cell.name, _title(planned), folder, config, result, devices, model, after)


def _title(planned: Planned) -> str:
    return f"{planned.title}, seed {planned.cell.seed}"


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
        set_aside(plan)
        jobs = unfinished_jobs(plan)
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
    _warn_of_untrained_retrievers(jobs)
    data = {job.config.data.path for job in jobs}
    if len(data) == 1 and (download or not is_hub_dataset(*data)):
        task_of(jobs[0].config).splits()
    retrievals = [job.config.retrieval for job in jobs]
    corpora = {() if one.fallback or one.chunk_characters else (*one.corpus,) for one in retrievals}
    if len(corpora) == 1 and () not in corpora:
        corpus_files(corpora.pop())


def _warn_of_untrained_retrievers(jobs: Sequence[Job]) -> None:
    """`runs/dpr` has the form of a hub name, so a cell would only find it missing on its turn."""
    for name in sorted({name for job in jobs for name in models_in_use(job.config.retrieval)}):
        if is_missing_folder(name):
            warn(f"{name} does not exist, so its cells will fail; train it first, or mend the path")


def _record(plan: Plan) -> None:
    if (plan.folder / MANIFEST).exists():
        current = {cell.results for cell in plan.manifest.cells}
        earlier = read_manifest(plan.folder).cells
        left = sum(cell.finished(plan.folder) for cell in earlier if cell.results not in current)
        if left:
            notice(f"{left} finished cell(s) of other settings stay in the folder, unreported.")
    plan.manifest.write(plan.folder)
