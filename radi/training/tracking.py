"""Where a run's rows go: log.jsonl always, wandb and TensorBoard on request."""

from __future__ import annotations

import html
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger

from radi.config.keys import as_dict, flatten
from radi.config.schema import Config
from radi.console import warn
from radi.errors import import_extra
from radi.runs.folder import Row, RunFolder, RunLog

_COLUMNS = ["source", "prediction", "reference"]
_Tracker = Callable[[Config, RunFolder, int], Logger]


def _wandb(config: Config, folder: RunFolder, step: int) -> Logger:
    wandb, mode = import_extra("wandb", "wandb"), config.tracking.wandb
    logger = WandbLogger(
        folder.path.name,
        folder.path,
        id=folder.identity()["id"],
        project=config.tracking.project,
        mode=mode,
        resume="allow",  # Offline too: `wandb sync` then appends to the earlier history.
        settings=wandb.Settings(console="off", quiet=True, init_timeout=60, login_timeout=60),
    )
    logger.log_hyperparams(as_dict(config))
    # wandb's own step may not go back, as ours does when a killed run resumes.
    logger.experiment.define_metric("*", step_metric="step")
    return logger


def _tensorboard(config: Config, folder: RunFolder, step: int) -> Logger:
    return TensorBoardLogger(folder.path, "tensorboard", version="", purge_step=step + 1)


def _log(logger: Any, step: int, numbers: dict[str, float], sentences: list[Row]) -> None:
    cells = [[sentence[column] for column in _COLUMNS] for sentence in sentences]
    if isinstance(logger, WandbLogger):
        logger.log_metrics({"step": step, **numbers})
        if cells:
            logger.log_table("holdout/sentences", _COLUMNS, cells, step=step)
        return
    logger.log_metrics(numbers, step)
    if cells:
        rows = (
            "".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in [_COLUMNS, *cells]
        )
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        logger.experiment.add_text("holdout/sentences", f"<table>{table}</table>", step)
    logger.experiment.flush()


def check_trackers(config: Config) -> None:
    """Refuse a tracker that is not installed, before any long work."""
    for name in _wanted(config):
        import_extra(name, name)


class Recorder:
    """The log and the trackers. A tracker that fails is dropped, and training goes on."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self.log = RunLog(folder.log)
        self._config, self._folder = config, folder
        self._trackers: dict[str, Any] = {}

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
                _log(tracker, step, numbers, row.get("sentences", []))

    def close(self) -> None:
        while self._trackers:
            name, tracker = self._trackers.popitem()
            with self._dropped_on_failure(name):
                tracker.finalize("success")
                if isinstance(tracker, WandbLogger):
                    tracker.experiment.finish()

    @contextmanager
    def _dropped_on_failure(self, name: str) -> Iterator[None]:
        try:
            with redirect_stdout(sys.stderr):
                yield
        except Exception as error:
            self._trackers.pop(name, None)
            # Not the error's text, which may quote a key.
            warn(f"{name} failed ({type(error).__name__}); the run goes on, with log.jsonl alone")


def _wanted(config: Config) -> dict[str, _Tracker]:
    wanted: dict[str, _Tracker] = {}
    if config.tracking.wandb != "disabled":
        wanted["wandb"] = _wandb
    if config.tracking.tensorboard:
        wanted["tensorboard"] = _tensorboard
    return wanted
