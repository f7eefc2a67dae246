"""After each optimiser step: the log, the progress line and checkpoints."""

from __future__ import annotations

import time
from datetime import datetime, timezone
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from radi.console import notice
from radi.evaluation.contents import models_learned_from
from radi.progress import Progress
from radi.runs import provenance
from radi.runs.checkpoint import Checkpoint, write_checkpoint
from radi.training.checkpoints import prune
from radi.training.module import StepReport, Training
from radi.training.tracking import Recorder


class StepCallback(Callback):
    """It sees optimiser steps, not the batches that they accumulate."""

    def __init__(self, module: Training, recorder: Recorder) -> None:
        self.module, self.config, self._recorder = module, module.config, recorder
        self.ranks, self.folder = module.ranks, module.folder

    def after_step(self, step: int, report: StepReport) -> None:
        raise NotImplementedError

    def on_train_batch_end(self, trainer: Trainer, *arguments: Any, **keywords: Any) -> None:
        if self.module.report is not None:
            self.after_step(self.module.step, self.module.report)


class LogProgress(StepCallback):
    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        step, hardware = self.module.step, self.module.hardware
        parameters = sum(weight.numel() for weight in self.module.model.parameters())
        fingerprints = dict(self.module.data.fingerprints)
        # A resumed run reads its checkpoint, and no longer the model that it started from.
        if step == 0 and self.ranks.is_first:
            fingerprints |= models_learned_from(self.config.train)
        row = {
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "world_size": hardware.world_size,
            "resumed_from": step,
            "hardware": hardware.describe(),
            "parameters": parameters,
            "data": self.module.data.name,
            "unfiltered": self.module.task.unfiltered({}),
            "fingerprints": fingerprints,
            "versions": provenance.versions(),
            "commit": provenance.commit(),
        }
        self.ranks.on_first(lambda: self._recorder.start(step, row))
        notice(
            f"{self.module.model.name}, {parameters:,} parameters, on {hardware.describe()}; "
            f"{'resuming' if step else 'starting'} at step {step:,} of {self.config.train.steps:,}."
        )
        self._first_step = self._logged_step = step
        self._started = self._logged_at = time.monotonic()
        self._progress = Progress("Training", self.config.train.steps, step)

    def after_step(self, step: int, report: StepReport) -> None:
        train, now = self.config.train, time.monotonic()
        speed = (step - self._logged_step) * train.batch_size / (now - self._logged_at)
        if report.values:
            detail = f"loss {report.values['loss']:.3f}  {speed:,.0f} examples/s"
            self._progress.set_postfix_str(detail, refresh=False)
        self._progress.update()
        if step == 1 or report.stop_signal or self.module.is_due(train.log_every):
            elapsed = now - self._started
            row = report.values | {
                "examples_per_second": speed,
                "seconds": elapsed,
                "seconds_left": elapsed * (train.steps - step) / (step - self._first_step),
            }
            self.ranks.on_first(lambda: self._recorder.record("train", step, row))
            self._logged_step, self._logged_at = step, now

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._progress.close()


class SaveCheckpoints(StepCallback):
    """On schedule, before each evaluation, and when a signal asks to stop."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Only now, to replace Lightning's SIGTERM handler, which would stop within a step.
        self.module.stop_request.listen()

    def after_step(self, step: int, report: StepReport) -> None:
        schedules = (self.config.train.checkpoint_every, self.config.eval.every)
        if report.stop_signal or any(map(self.module.is_due, schedules)):
            checkpoint = self.module.snapshot()
            self.ranks.on_first(lambda: self._save(checkpoint))
        if report.stop_signal:
            self.module.trainer.should_stop = True

    def _save(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.folder.checkpoint(checkpoint.step), checkpoint)
        prune(self.folder, self.config)
