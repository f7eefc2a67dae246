"""Checkpoints: on schedule, before each evaluation, and when a signal asks to stop."""

from __future__ import annotations

from lightning.pytorch import LightningModule, Trainer

from radi.runs.checkpoint import Checkpoint, write_checkpoint
from radi.training.best import prune
from radi.training.callbacks.base import StepCallback
from radi.training.module import StepReport


class SaveCheckpoints(StepCallback):
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Only now, to replace Lightning's SIGTERM handler, which would stop within a step.
        self.module.stop_request.listen()

    def after_step(self, step: int, report: StepReport) -> None:
        schedules = (self.config.train.checkpoint_every, self.config.eval.every)
        if report.stop_signal or any(self.is_due(step, every) for every in schedules):
            checkpoint = self.module.snapshot()
            self.ranks.on_first(lambda: self._save(checkpoint))
        if report.stop_signal:
            self.module.trainer.should_stop = True

    def _save(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.folder.checkpoint(checkpoint.step), checkpoint)
        prune(self.folder, self.config)
