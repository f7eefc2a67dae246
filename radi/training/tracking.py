"""Where a run's rows go: log.jsonl always, wandb and TensorBoard on request."""

from __future__ import annotations

import dataclasses
import html
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Protocol

from radi.config.keys import flatten
from radi.config.schema import Config
from radi.console import warn
from radi.errors import import_extra
from radi.runs.folder import Row, RunFolder, RunLog

_COLUMNS = ["source", "prediction", "reference"]


class Tracker(Protocol):
    def log(self, step: int, numbers: dict[str, float], sentences: list[Row]) -> None: ...

    def close(self) -> None: ...


class WandbTracker:
    def __init__(self, config: Config, folder: RunFolder, step: int) -> None:
        self._wandb = import_extra("wandb", "wandb")
        online = config.tracking.wandb == "online"
        self._run = self._wandb.init(
            project=config.tracking.project,
            name=folder.path.name,
            id=folder.identity()["id"],
            resume="allow" if online else None,
            mode=config.tracking.wandb,
            dir=folder.path,
            settings=self._wandb.Settings(
                console="off", quiet=True, init_timeout=60, login_timeout=60
            ),
        )
        self._run.config.update(dataclasses.asdict(config), allow_val_change=True)
        # wandb's own step may not go back, as ours does when a killed run resumes.
        self._run.define_metric("*", step_metric="step")

    def log(self, step: int, numbers: dict[str, float], sentences: list[Row]) -> None:
        row: Row = {"step": step, **numbers}
        if sentences:
            cells = [[sentence[column] for column in _COLUMNS] for sentence in sentences]
            row["holdout/sentences"] = self._wandb.Table(columns=_COLUMNS, data=cells)
        self._run.log(row)

    def close(self) -> None:
        self._run.finish()


class TensorBoardTracker:
    def __init__(self, config: Config, folder: RunFolder, step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder.path / "tensorboard"), purge_step=step + 1)

    def log(self, step: int, numbers: dict[str, float], sentences: list[Row]) -> None:
        for name, value in numbers.items():
            self._writer.add_scalar(name, value, step)
        if sentences:
            rows = [_COLUMNS, *([sentence[name] for name in _COLUMNS] for sentence in sentences)]
            cells = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
            table = "".join(f"<tr>{row}</tr>" for row in cells)
            self._writer.add_text("holdout/sentences", f"<table>{table}</table>", step)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


def check_trackers(config: Config) -> None:
    """Refuse a tracker that is not installed, before any long work."""
    for name in _wanted(config):
        import_extra(name, name)


class Recorder:
    """The log and the trackers. A tracker that fails is dropped, and training goes on."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self.log = RunLog(folder.log)
        self._config, self._folder = config, folder
        self._trackers: dict[str, Tracker] = {}

    def start(self, step: int, row: Row) -> None:
        self.log.rewind(step)
        self.log.append({"event": "start", **row})
        for name, tracker in _wanted(self._config).items():
            with self._dropped_on_failure(name):
                self._trackers[name] = tracker(self._config, self._folder, step)

    def record(self, event: str, step: int, row: Row) -> None:
        self.log.append({"event": event, "step": step, **row})
        numbers = {
            f"{event}/{name.removeprefix('scores.')}": value
            for name, value in flatten(row).items()
            if isinstance(value, int | float)
        }
        for name, tracker in list(self._trackers.items()):
            with self._dropped_on_failure(name):
                tracker.log(step, numbers, row.get("sentences", []))

    def close(self) -> None:
        while self._trackers:
            name, tracker = self._trackers.popitem()
            with self._dropped_on_failure(name):
                tracker.close()

    @contextmanager
    def _dropped_on_failure(self, name: str) -> Iterator[None]:
        try:
            with redirect_stdout(sys.stderr):
                yield
        except Exception as error:
            self._trackers.pop(name, None)
            # Not the error's text, which may quote a key.
            warn(f"{name} failed ({type(error).__name__}); the run goes on, with log.jsonl alone")


def _wanted(config: Config) -> dict[str, type[WandbTracker | TensorBoardTracker]]:
    wanted: dict[str, type[WandbTracker | TensorBoardTracker]] = {}
    if config.tracking.wandb != "disabled":
        wanted["wandb"] = WandbTracker
    if config.tracking.tensorboard:
        wanted["tensorboard"] = TensorBoardTracker
    return wanted
