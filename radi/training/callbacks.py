"""After each optimiser step: the log and the progress line, checkpoints, and the holdout."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property, partial
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch.distributed.fsdp import FSDPModule, register_fsdp_forward_method

from radi.console import notice, warn
from radi.data.order import Order
from radi.data.records import Output
from radi.errors import RadiError
from radi.evaluation.contents import models_learned_from
from radi.metrics.outputs import output_statistics, source_statistics
from radi.metrics.scores import measure
from radi.models.generator import Generator
from radi.models.keys import ends_in_scores
from radi.progress import Progress
from radi.runs import provenance
from radi.runs.checkpoint import Checkpoint, write_checkpoint
from radi.runs.fingerprint import derive_seed
from radi.training.checkpoints import prune
from radi.training.module import StepReport, Training
from radi.training.optimiser import whole
from radi.training.tracking import Recorder

_SENTENCES_LOGGED, _SENTENCES_SHOWN = 8, 2
_MOST_LOSS_BATCHES = 16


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
        # A resumed run reads its checkpoint, and no longer the model that it started from.
        models = {} if step or not self.ranks.is_first else models_learned_from(self.config.train)
        row = {
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "world_size": hardware.world_size,
            "resumed_from": step,
            "hardware": hardware.describe(),
            "parameters": parameters,
            "data": self.module.data.name,
            "unfiltered": self.module.task.unfiltered({}),
            "fingerprints": self.module.data.fingerprints | models,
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


class EvaluateHoldout(StepCallback):
    """A falling loss says little about the outputs."""

    _warned: frozenset[str] = frozenset()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Catch up on an evaluation that a stop cut short."""
        step, log = self.module.step, self._recorder.log
        if not self.ranks.on_first(lambda: any(r["step"] == step for r in log.rows("holdout"))):
            self._evaluate_if_due(step)

    def after_step(self, step: int, report: StepReport) -> None:
        if not report.stop_signal:
            self._evaluate_if_due(step)

    def _evaluate_if_due(self, step: int) -> None:
        module, config = self.module, self.config
        if module.holdout and module.is_due(config.eval.every):
            in_place = module.model.generates_in_place
            generator, outputs = (
                self._generate_in_place() if in_place else self._generate_on_a_copy()
            )
            loss = self._loss()
            self.ranks.on_first(lambda: self._record(step, generator, outputs, loss))

    @torch.no_grad()
    def _loss(self) -> float | None:
        """Of the raw weights, as in training, but with the same batches and noise at each step."""
        module, model, size = self.module, self.module.model, self.config.train.batch_size
        if (order := self._order) is None:
            return None
        collator, parts = module.collator, module.hardware.parts(self.ranks.rank)
        pairs = sum(len(example.references) for example in module.holdout)
        steps, total = range(min(-(-pairs // size), _MOST_LOSS_BATCHES)), 0.0
        with ExitStack() as stack:
            stack.enter_context(module.trainer.precision_plugin.forward_context())
            stack.callback(model.train)
            if isinstance(model, FSDPModule):
                stack.callback(model.reshard)
            model.eval()
            for step in steps:
                seed = derive_seed(self.config.seed, "holdout", step)
                for batch in collator.training_batches(order.examples_at(step), seed, parts):
                    total += model(module.transfer_batch_to_device(batch, module.device, 0)).total
        return sum(self.ranks.gather(float(total))) / len(steps)

    @cached_property
    def _order(self) -> Order | None:
        """None for a retriever, whose holdout has hits to rank, and no batches."""
        module, plain = self.module, replace(self.config.train, passage_dropout=0)
        holdout = module.data.holdout[: len(module.holdout)]
        data = replace(module.data, train=holdout, is_users_own=False)
        if ends_in_scores(self.config):
            with suppress(RadiError):  # No answer of the holdout fits the canvas.
                config = replace(self.config, train=plain)
                return module.model.order(config, data, module.holdout, module.collator)
        return None

    def _generate_on_a_copy(self) -> tuple[Generator, list[Output]]:
        """A generator may quantise or compile its model."""
        module, config = self.module, self.config
        averages = module.averaged.averages if config.eval.weights == "ema" else {}
        weights = whole(module.model.stored_weights() | averages)
        stored = replace(module.stored, read_weights=lambda: weights)
        generator = stored.load(module.device).generator(config)
        return generator, self.ranks.share_out(module.holdout, generator.generate)

    def _generate_in_place(self) -> tuple[Generator, list[Output]]:
        module, model = self.module, self.module.model
        with ExitStack() as stack:
            if self.config.eval.weights == "ema":
                stack.enter_context(module.averaged.swapped_in())
            stack.enter_context(torch.no_grad())
            stack.enter_context(module.trainer.precision_plugin.forward_context())
            stack.callback(model.train)
            generator = model.eval().generator(self.config)
            if not isinstance(model, FSDPModule):
                return generator, self.ranks.share_out(module.holdout, generator.generate)
            # Each pass gathers weights from all ranks, so all make the same passes.
            vars(model)["generate_holdout"] = partial(generator.generate, module.holdout)
            register_fsdp_forward_method(model, "generate_holdout")
            stack.callback(model.reshard)
            return generator, vars(model).pop("generate_holdout")()

    def _record(
        self, step: int, generator: Generator, outputs: Sequence[Output], loss: float | None
    ) -> None:
        task, examples = self.module.task, self.module.holdout
        scoring = task.scoring([output.prediction for output in outputs], examples, outputs)
        measurements, missing = measure(scoring, task.holdout_metrics)
        sentences = [
            {"source": e.query, "prediction": output.prediction, "reference": e.references[0]}
            for e, output in zip(examples[:_SENTENCES_LOGGED], outputs, strict=False)
        ]
        row: dict[str, Any] = {
            "protocol": task.protocol,
            "count": len(examples),
            "selection": generator.selection,
            **generator.details,
            "scores": {metric: one.value for metric, one in measurements.items()},
            "missing": missing,
            **({} if loss is None else {"loss": loss}),
            "unfiltered": task.unfiltered({}),
            **output_statistics(scoring.predictions),
            **source_statistics(outputs),
            "sentences": sentences,
        }
        self._recorder.record("holdout", step, row)
        prune(self.folder, self.config)
        scores = "  ".join(f"{metric} {value:.1f}" for metric, value in row["scores"].items())
        scores += "" if loss is None else f"  loss {loss:.3f}"
        notice(f"Step {step:,}, holdout{' (UNFILTERED)' * row['unfiltered']}: {scores}")
        for sentence in sentences[:_SENTENCES_SHOWN]:
            notice("  {source:.60} -> {prediction}".format(**sentence))
        for metric in missing.keys() - self._warned:
            warn(f"{metric} is missing: {missing[metric]}")
        self._warned = self._warned.union(missing)
