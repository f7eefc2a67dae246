"""Generating during training, since a falling loss says little about the sentences."""

from __future__ import annotations

from collections.abc import Sequence

from lightning.pytorch import LightningModule, Trainer

from radi.console import notice, warn
from radi.data.records import Example
from radi.generation.evaluating import source_statistics
from radi.generation.writing import DiffusionWriter, Generator, Output
from radi.metrics.outputs import output_statistics
from radi.metrics.scores import score
from radi.models.acceleration import accelerated
from radi.models.continuous.selection import describe_selection
from radi.models.storage import assemble
from radi.retrieval.dense.towers import LazyEncoder
from radi.runs.folder import Row
from radi.training.best import prune
from radi.training.callbacks.base import StepCallback
from radi.training.data_module import StepDataModule
from radi.training.module import StepReport, StepTraining
from radi.training.tracking import Recorder

_SENTENCES_LOGGED, _SENTENCES_SHOWN = 8, 2


class EvaluateHoldout(StepCallback):
    def __init__(self, module: StepTraining, recorder: Recorder, data: StepDataModule) -> None:
        super().__init__(module)
        self._recorder, self._data = recorder, data
        self._warned: set[str] = set()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Catch up on an evaluation that a stop cut short."""
        step, log = self.module.step, self._recorder.log
        if not self.ranks.on_first(lambda: any(r["step"] == step for r in log.rows("holdout"))):
            self._evaluate_if_due(step)

    def after_step(self, step: int, report: StepReport) -> None:
        if not report.stop_signal:
            self._evaluate_if_due(step)

    def writer(self) -> Generator:
        """On a plain copy, so that ranks sample at their own pace and training is untouched."""
        module, config = self.module, self.config
        copy = assemble(module.files, module.weights(config.eval.weights), self.folder.path).model
        copy = accelerated(copy.to(module.device), config.sample)
        return DiffusionWriter(copy, config.sample, config.seed)

    def scored(self, examples: Sequence[Example], outputs: Sequence[Output]) -> Row:
        """The log row, with at least `protocol`, `count`, `scores` and `missing`."""
        config = self.config
        predictions = [output.sentence for output in outputs]
        report = score(
            predictions,
            examples,
            metrics=config.eval.metrics,
            protocol=config.eval.protocol,
            split="holdout",
            selection=describe_selection(config.sample.candidates),
            intervals=False,
            encoder=LazyEncoder(config.qa.drift_encoder),
        )
        row = {key: report[key] for key in ("protocol", "count", "selection", "scores", "missing")}
        return row | output_statistics(predictions) | {"unfiltered": not config.retrieval.filter}

    def _evaluate_if_due(self, step: int) -> None:
        if (examples := self._data.holdout) and self.is_due(step, self.config.eval.every):
            outputs = self.ranks.share_out(examples, self.writer().write)
            self.ranks.on_first(lambda: self._record(step, examples, outputs))

    def _record(self, step: int, examples: Sequence[Example], outputs: Sequence[Output]) -> None:
        sentences = [
            {"source": e.query, "prediction": output.sentence, "reference": e.references[0]}
            for e, output in zip(examples[:_SENTENCES_LOGGED], outputs, strict=False)
        ]
        row = {**self.scored(examples, outputs), **source_statistics(outputs)}
        row["sentences"] = sentences
        self._recorder.record("holdout", step, row)
        prune(self.folder, self.config)

        scores = "  ".join(f"{metric} {value:.1f}" for metric, value in row["scores"].items())
        notice(
            f"Step {step:,}, holdout{' (UNFILTERED)' if row.get('unfiltered') else ''}: {scores}"
        )
        for sentence in sentences[:_SENTENCES_SHOWN]:
            notice("  {source:.60} -> {prediction}".format(**sentence))
        for metric in row["missing"].keys() - self._warned:
            warn(f"{metric} is missing: {row['missing'][metric]}")
            self._warned.add(metric)
