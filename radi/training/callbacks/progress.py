"""The start row, the training rows and the progress line."""

from __future__ import annotations

import time
from datetime import datetime, timezone

from lightning.pytorch import LightningModule, Trainer

from radi.console import Progress, notice
from radi.runs import provenance
from radi.training.callbacks.base import StepCallback
from radi.training.inputs import Inputs
from radi.training.module import StepReport, StepTraining
from radi.training.tracking import Recorder


class LogProgress(StepCallback):
    def __init__(self, module: StepTraining, recorder: Recorder, inputs: Inputs) -> None:
        super().__init__(module)
        self._recorder, self._inputs = recorder, inputs

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        step, hardware = self.module.step, self.module.hardware
        parameters = sum(weight.numel() for weight in self.module.model.parameters())
        row = {
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "world_size": hardware.world_size,
            "resumed_from": step,
            "hardware": hardware.describe(),
            "parameters": parameters,
            "data": self._inputs.name,
            "unfiltered": not self.config.retrieval.filter,
            "fingerprints": self._inputs.fingerprints,
            "versions": provenance.versions(),
            "commit": provenance.commit(),
        }
        self.ranks.on_first(lambda: self._recorder.start(step, row))
        notice(
            f"{self.module.model.family}, {parameters:,} parameters, on {hardware.describe()}; "
            f"{'resuming' if step else 'starting'} at step {step:,} of {self.config.train.steps:,}."
        )
        self._first_step = self._logged_step = step
        self._started = self._logged_at = time.monotonic()
        self._progress = Progress("Training", self.config.train.steps, step)

    def after_step(self, step: int, report: StepReport) -> None:
        train, now = self.config.train, time.monotonic()
        speed = (step - self._logged_step) * train.batch_size / (now - self._logged_at)
        self._progress.advance(1, f"loss {report.values['loss']:.3f}  {speed:,.0f} examples/s")
        if step == 1 or report.stop_signal or self.is_due(step, train.log_every):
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
