"""Generating during training, since a falling loss says little about the sentences."""

from __future__ import annotations

from collections.abc import Sequence

from lightning.pytorch import LightningModule, Trainer

from radi.console import notice, warn
from radi.data.records import Example
from radi.evaluation.outputs import output_statistics
from radi.evaluation.scoring import score
from radi.generation.evaluating import source_statistics
from radi.generation.selection import describe_selection
from radi.generation.writing import DiffusionWriter, Output
from radi.models.acceleration import accelerated
from radi.models.storage import assemble
from radi.training.best import prune
from radi.training.callbacks.base import StepCallback
from radi.training.data_module import RetrievalDataModule
from radi.training.module import DiffusionTraining, StepReport
from radi.training.tracking import Recorder

_SENTENCES_LOGGED, _SENTENCES_SHOWN = 8, 2


class EvaluateHoldout(StepCallback):
    def __init__(
        self, module: DiffusionTraining, recorder: Recorder, data: RetrievalDataModule
    ) -> None:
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

    def _evaluate_if_due(self, step: int) -> None:
        module, config, examples = self.module, self.config, self._data.holdout
        if not (examples and self.is_due(step, config.eval.every)):
            return
        # A plain copy, so that ranks sample at their own pace and training is left untouched.
        copy = assemble(module.files, module.weights(config.eval.weights), self.folder.path).model
        copy = accelerated(copy.to(module.device), config.sample)
        writer = DiffusionWriter(copy, config.sample, config.seed)
        outputs = self.ranks.share_out(examples, writer.write)
        self.ranks.on_first(lambda: self._score(step, examples, outputs))

    def _score(self, step: int, examples: Sequence[Example], outputs: Sequence[Output]) -> None:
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
        )
        sentences = [
            {"source": example.query, "prediction": text, "reference": example.references[0]}
            for example, text in zip(examples[:_SENTENCES_LOGGED], predictions, strict=False)
        ]
        row = {key: report[key] for key in ("protocol", "count", "selection", "scores", "missing")}
        row |= output_statistics(predictions) | source_statistics(outputs)
        row |= {"unfiltered": not config.retrieval.filter, "sentences": sentences}
        self._recorder.record("holdout", step, row)
        prune(self.folder, config)

        scores = "  ".join(f"{metric} {value:.1f}" for metric, value in report["scores"].items())
        notice(f"Step {step:,}, holdout{' (UNFILTERED)' if row['unfiltered'] else ''}: {scores}")
        for sentence in sentences[:_SENTENCES_SHOWN]:
            notice("  {source:.60} -> {prediction}".format(**sentence))
        for metric in report["missing"].keys() - self._warned:
            warn(f"{metric} is missing: {report['missing'][metric]}")
            self._warned.add(metric)
