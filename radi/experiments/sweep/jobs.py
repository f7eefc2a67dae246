"""The `radi` commands that a sweep's unfinished cells still need."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from radi.config.loading import recipe_text
from radi.config.schema import Config
from radi.experiments.manifest import failure_note
from radi.experiments.sweep.cells import Plan, Planned
from radi.runs.atomic import write_text


@dataclass(frozen=True)
class Job:
    name: str
    sweep: Path
    command: list[str]
    """The arguments of `radi`, less the recipe's path, which comes last."""
    config: Config
    result: Path
    """The file that says that it has finished."""
    devices: int = 1
    after: Job | None = None

    @property
    def trains(self) -> bool:
        return self.command[0] == "train"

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
        return [*self.command, str(self.recipe)]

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
    devices = config.train.devices or 1
    return None if result.exists() else Job(run, folder, ["train"], config, result, devices)


def _evaluation(folder: Path, planned: Planned, after: Job | None) -> Job:
    cell, config = planned.cell, planned.config
    out = folder / cell.results
    command = ["evaluate", cell.model or str(folder / str(cell.run)), "--out", str(out), "--recipe"]
    # Only a model from elsewhere can be large enough to need several GPUs.
    devices = (config.train.devices or 1) if cell.model else 1
    return Job(cell.name, folder, command, config, out / "metrics.json", devices, after)
