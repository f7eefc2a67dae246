"""Logging, saving and stopping, after each step of fine-tuning a retriever."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from radi.console import Progress
from radi.models.storage import CONFIG, FORMAT_VERSION
from radi.runs.checkpoint import write_checkpoint
from radi.runs.folder import RunFolder
from radi.training.best import prune
from radi.training.retriever_module import RetrieverTraining
from radi.training.signals import StopRequest
from radi.training.tracking import Recorder


class RecordRetrieverSteps(Callback):
    def __init__(
        self,
        module: RetrieverTraining,
        folder: RunFolder,
        recorder: Recorder,
        origin: dict[str, Any],
    ) -> None:
        self._module, self._folder, self._recorder, self._origin = module, folder, recorder, origin
        self._stop = StopRequest()
        self.stop_signal = 0

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        step, ranks = self._module.step, self._module.ranks
        row = {"world_size": ranks.size, "resumed_from": step, **self._origin}
        ranks.on_first(lambda: self._recorder.start(step, row))
        self._progress = Progress("Training", self._module.config.train.steps, step)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._stop.listen()

    def on_train_batch_end(self, trainer: Trainer, *arguments: Any, **keywords: Any) -> None:
        module, train, step = self._module, self._module.config.train, self._module.step
        self._progress.advance(1, f"loss {module.values['loss']:.3f}")
        self.stop_signal = max(module.ranks.gather(self._stop.number))
        last = bool(self.stop_signal) or step == train.steps
        if last or step == 1 or step % train.log_every == 0:
            module.ranks.on_first(lambda: self._recorder.record("train", step, module.values))
        if last or step % train.checkpoint_every == 0:
            module.ranks.on_first(self._save)
        trainer.should_stop = last

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._progress.close()

    def _save(self) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "family": "dpr",
            "origin": self._origin,
            "config": dataclasses.asdict(self._module.config),
        }
        checkpoint = self._module.snapshot({CONFIG: json.dumps(description).encode()})
        write_checkpoint(self._folder.checkpoint(checkpoint.step), checkpoint)
        prune(self._folder, self._module.config)
