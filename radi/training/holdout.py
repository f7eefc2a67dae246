"""Scoring the holdout during training, as a falling loss says little about the outputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from torch.distributed.fsdp import FSDPModule, register_fsdp_forward_method

from radi.console import notice, warn
from radi.data.order import Order
from radi.data.records import Output
from radi.errors import RadiError
from radi.metrics.outputs import output_statistics, source_statistics
from radi.metrics.scores import measure
from radi.models.generator import Generator
from radi.models.keys import ends_in_scores
from radi.models.training_setup import setup_of
from radi.runs.fingerprint import derive_seed
from radi.training.callbacks import StepCallback
from radi.training.checkpoints import prune
from radi.training.module import StepReport
from radi.training.optimiser import whole

_SENTENCES_LOGGED, _SENTENCES_SHOWN = 8, 2
_MOST_LOSS_BATCHES = 16


class EvaluateHoldout(StepCallback):
    _warned: frozenset[str] = frozenset()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Catch up on an evaluation that a stop cut short."""
        log = self._recorder.log
        evaluated = self.ranks.on_first(lambda: [row["step"] for row in log.rows("holdout")])
        if self.module.step not in evaluated:
            self._evaluate_if_due(self.module.step)

    def after_step(self, step: int, report: StepReport) -> None:
        if not report.stop_signal:
            self._evaluate_if_due(step)

    def _evaluate_if_due(self, step: int) -> None:
        if not (self.module.holdout and self.module.is_due(self.config.eval.every)):
            return
        if setup_of(self.config).generates_in_place:
            generator, outputs = self._generate_in_place()
        else:
            generator, outputs = self._generate_on_a_copy()
        loss = self._loss()
        self.ranks.on_first(lambda: self._record(step, generator, outputs, loss))

    @contextmanager
    def _evaluation_mode(self) -> Iterator[None]:
        """In the run's precision. Afterwards the model is ready for its next step."""
        model = self.module.model.eval()
        try:
            with torch.no_grad(), self.module.trainer.precision_plugin.forward_context():
                yield
        finally:
            if isinstance(model, FSDPModule):
                model.reshard()
            model.train()

    def _loss(self) -> float | None:
        """Of the raw weights, as in training, but with the same batches and noise at each step."""
        module, model, size = self.module, self.module.model, self.config.train.batch_size
        order = self._order
        if order is None:
            return None
        collator, parts = module.collator, module.hardware.parts(self.ranks.rank)
        pairs = sum(len(example.references) for example in module.holdout)
        steps, total = range(min(math.ceil(pairs / size), _MOST_LOSS_BATCHES)), 0.0
        with self._evaluation_mode():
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
                return module.collator.order(config, data, module.holdout)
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
        averaged = self.config.eval.weights == "ema"
        with module.averaged.swapped_in() if averaged else nullcontext(), self._evaluation_mode():
            generator = model.generator(self.config)
            if not isinstance(model, FSDPModule):
                return generator, self.ranks.share_out(module.holdout, generator.generate)
            # Each pass gathers weights from all ranks, so all make the same passes.
            vars(model)["generate_holdout"] = partial(generator.generate, module.holdout)
            register_fsdp_forward_method(model, "generate_holdout")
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
            "unfiltered": task.unfiltered({}),
            **output_statistics(scoring.predictions),
            **source_statistics(outputs),
            "sentences": sentences,
        }
        if loss is not None:
            row["loss"] = loss
        self._recorder.record("holdout", step, row)
        prune(self.folder, self.config)
        _show(step, row)
        for metric in missing.keys() - self._warned:
            warn(f"{metric} is missing: {missing[metric]}")
        self._warned = self._warned.union(missing)


def _show(step: int, row: dict[str, Any]) -> None:
    name = "holdout (UNFILTERED)" if row["unfiltered"] else "holdout"
    figures = [f"{metric} {value:.1f}" for metric, value in row["scores"].items()]
    if "loss" in row:
        figures.append(f"loss {row['loss']:.3f}")
    notice(f"Step {step:,}, {name}: {'  '.join(figures)}")
    for sentence in row["sentences"][:_SENTENCES_SHOWN]:
        notice("  {source:.60} -> {prediction}".format(**sentence))
