"""A callback that sees optimiser steps, not the batches that they accumulate."""

from __future__ import annotations

from typing import Any

from lightning.pytorch import Callback, Trainer

from radi.training.module import StepReport, StepTraining


class StepCallback(Callback):
    def __init__(self, module: StepTraining) -> None:
        self.module, self.config = module, module.config
        self.ranks, self.folder = module.ranks, module.folder

    def after_step(self, step: int, report: StepReport) -> None:
        raise NotImplementedError

    def on_train_batch_end(self, trainer: Trainer, *arguments: Any, **keywords: Any) -> None:
        if self.module.report is not None:
            self.after_step(self.module.step, self.module.report)

    def is_due(self, step: int, every: int) -> bool:
        """At each multiple of `every` and at the last step; never if `every` is 0."""
        return every > 0 and step > 0 and (step % every == 0 or step == self.config.train.steps)
