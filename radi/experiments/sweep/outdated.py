"""Finished cells whose model, data or corpus has other contents now."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from radi.config.schema import Config
from radi.console import notice
from radi.errors import RadiError
from radi.evaluation.contents import changed, contents_of, models_learned_from
from radi.evaluation.destination import report_in
from radi.experiments.sweep.cells import Plan, Planned
from radi.models.lookup import find_model
from radi.progress import track
from radi.runs.folder import RunFolder, RunLog
from radi.tasks.base import task_of


def outdated_cells(plan: Plan) -> dict[str, tuple[Path, list[str]]]:
    """By a cell's name: the folder that no longer holds, and the inputs that have changed.

    An input that cannot be read says nothing, so a sweep whose data has gone keeps its results.
    """
    found, trainings = {}, dict[str, dict[str, str]]()
    for planned in track([p for p in plan.cells if p.cell.finished(plan.folder)], "Checking cells"):
        cell = planned.cell
        with suppress(RadiError, ValueError, OSError):
            run = plan.folder / (cell.run or "")
            inputs = _since_training(planned.training, run, trainings) if planned.training else []
            folder = run if inputs or cell.name == cell.run else plan.folder / cell.results
            inputs = inputs or _since_evaluating(planned, plan.folder)
            if inputs:
                found[cell.name] = folder, inputs
    return found


def set_aside(plan: Plan) -> None:
    """Move them to `outdated/`, so that they run again and nothing is lost."""
    shelf = plan.folder / "outdated" / f"{datetime.now():%Y%m%d-%H%M%S-%f}"
    for name, (folder, inputs) in outdated_cells(plan).items():
        if folder.exists():  # It may have gone with its run.
            place = shelf / folder.relative_to(plan.folder)
            place.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(place)
            notice(
                f"{name} runs again, as its {' and '.join(inputs)} changed; it was moved to {place}"
            )


def _since_training(config: Config, run: Path, known: dict[str, dict[str, str]]) -> list[str]:
    key = repr((config.data, config.eval.split, config.retrieval))
    if key not in known:
        known[key] = task_of(config).training_data().fingerprints
    then = RunLog(RunFolder(run).log).fingerprints()
    return changed(then, known[key] | models_learned_from(config.train))


def _since_evaluating(planned: Planned, folder: Path) -> list[str]:
    cell, config = planned.cell, planned.config
    recorded = report_in(folder / cell.results).get("fingerprints")
    if not recorded:
        return []
    stored = None
    if cell.name != cell.run:
        asked = {"data.task": config.data.task}
        if config.eval.weights == "raw":
            asked["eval.weights"] = "raw"
        stored = find_model(cell.model or folder / str(cell.run), asked)
    task = task_of(config)
    return changed(recorded, contents_of(task, stored, task.read(config.eval.split)))
