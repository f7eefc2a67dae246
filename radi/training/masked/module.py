"""The Lightning module and data module of a masked fine-tune."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

from radi.console import notice
from radi.errors import RadiError
from radi.generation.masked import fitted_prompt
from radi.generation.questions import question_search
from radi.models.acceleration import compiled
from radi.models.masked.examples import AnswerOrder, with_evidence
from radi.models.masked.loader import fine_tuned_backbone
from radi.models.masked.model import AnswerCollator, MaskedModel
from radi.models.masked.sampler import prompt_limit
from radi.models.masked.storage import FineTune, from_checkpoint
from radi.runs import provenance
from radi.runs.checkpoint import read_checkpoint
from radi.training.data_module import StepDataModule
from radi.training.masked.starting import first_backbone
from radi.training.module import StepTraining


class QuestionDataModule(StepDataModule):
    def order(self, collator: AnswerCollator) -> AnswerOrder:
        examples = [
            with_evidence(question, found.passages, answers, self.config)
            for question, found in zip(self.inputs.train, self.train, strict=True)
            if (answers := list(filter(collator.fits, question.references)))
        ]
        length = f"masked.gen_length={self.config.masked.gen_length}"
        if not examples:
            self._ranks.fail(RadiError(f"no training answer fits {length} tokens; raise it"))
        if left_out := len(self.train) - len(examples):
            notice(
                f"Left out {left_out:,} training questions whose answers exceed {length} tokens."
            )
        return AnswerOrder(examples, self.config, collator.padded_length)

    def prepare(self) -> None:
        search = question_search(self.config, "train")
        self.train = search.attach(self.inputs.train).examples
        self.holdout = search.attach(self.inputs.holdout[: self.config.eval.limit]).examples


class MaskedTraining(StepTraining):
    model: MaskedModel
    fine_tune: FineTune

    def build_model(self) -> None:
        config, inputs, tuning = self.config, self._data.inputs, self.config.masked.tuning
        # Weights that are trained or sharded need float32; those under adapters can stay halved.
        frozen = tuning.lora_rank and self.hardware.precision == "bf16"
        precision = "auto" if frozen and not self.hardware.sharded else "fp32"
        if self.step:
            path = self.folder.checkpoint(self.step)
            self._resumed = read_checkpoint(path)
            earlier = from_checkpoint(self._resumed, path, "raw")
            assert earlier, "resuming has compared model.family"
            backbone = fine_tuned_backbone(earlier, str(path), "cpu", precision)
            self.fine_tune = replace(earlier, config=config, read_weights=dict)
        else:
            origin = {
                "data": inputs.name,
                "fingerprints": inputs.fingerprints,
                "versions": provenance.versions(),
                "commit": provenance.commit(),
            }
            backbone, self.fine_tune = first_backbone(config, precision, origin)
        if tuning.freeze_embeddings:
            backbone.network.get_input_embeddings().requires_grad_(False)
        self.model = MaskedModel(backbone, config.model.dropout).train()
        self.files = self.fine_tune.small_files()
        prompter = partial(
            fitted_prompt,
            vocabulary=backbone.vocabulary,
            instruction=config.qa.instruction,
            limit=prompt_limit(backbone, config.masked),
        )
        self._data.start_at(self.step, AnswerCollator(backbone, prompter, config.masked))

    def stored_weights(self) -> dict[str, Tensor]:
        return self.model.stored_weights()

    def compile_block(self, forward: Callable[..., Any]) -> Callable[..., Any]:
        fast = compiled(lambda arguments, keywords: forward(*arguments, **keywords), dynamic=True)
        return lambda *arguments, **keywords: fast(arguments, keywords)
