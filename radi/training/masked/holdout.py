"""Answering the holdout's questions during fine-tuning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from radi.config.evaluation import QA_PROTOCOL
from radi.data.records import Example
from radi.generation.masked import BackboneWriter
from radi.generation.writing import Generator, Output
from radi.metrics.answers import answer_scores
from radi.models.masked.loader import fine_tuned_backbone
from radi.models.masked.storage import stock_names
from radi.runs.folder import Row
from radi.training.callbacks.holdout import EvaluateHoldout
from radi.training.masked.module import MaskedTraining

_METRICS = ("f1", "exact_match", "precision", "recall")


class AnswerHoldout(EvaluateHoldout):
    module: MaskedTraining

    def writer(self) -> Generator:
        module, config = self.module, self.config
        weights = stock_names(module.weights(config.eval.weights))
        now = replace(module.fine_tune, read_weights=lambda: weights)
        copy = fine_tuned_backbone(now, config.run.dir, module.device, config.masked.precision)
        return BackboneWriter(copy, config)

    def scored(self, examples: Sequence[Example], outputs: Sequence[Output]) -> Row:
        pairs = zip(outputs, examples, strict=True)
        each = [answer_scores(output.sentence, example.references) for output, example in pairs]
        return {
            "protocol": QA_PROTOCOL,
            "count": len(examples),
            "strategy": self.config.masked.strategy,
            "scores": {metric: fmean(scores[metric] for scores in each) for metric in _METRICS},
            "missing": {},
            "mean_length": fmean(len(output.sentence.split()) for output in outputs),
            "empty_share": fmean(not output.sentence for output in outputs),
        }
