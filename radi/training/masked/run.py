"""A masked fine-tune from start to end: check, fit, export, evaluate."""

from __future__ import annotations

import gc
from pathlib import Path

from lightning.pytorch import Callback

from radi.config.keys import with_absolute_paths
from radi.config.schema import Config
from radi.console import notice
from radi.generation.answering import evaluate_answers
from radi.generation.evaluating import Evaluation
from radi.generation.masked import MaskedWriter
from radi.models.masked.storage import find_fine_tune, save_fine_tune
from radi.runs.folder import RunFolder
from radi.runs.ranks import Ranks
from radi.training.best import step_to_export
from radi.training.callbacks.progress import LogProgress
from radi.training.callbacks.saving import SaveCheckpoints
from radi.training.checks import check_settings
from radi.training.fitting import exit_if_stopped, fit, opened_run, record_final
from radi.training.hardware import resolve_hardware
from radi.training.inputs import read_inputs
from radi.training.masked.holdout import AnswerHoldout
from radi.training.masked.module import MaskedTraining, QuestionDataModule


def train_masked(config: Config) -> Evaluation | None:
    """Train or resume. The first process gets the final evaluation, if the data has one."""
    config = with_absolute_paths(config)
    check_settings(config)
    hardware, inputs = resolve_hardware(config.train), read_inputs(config)
    folder, ranks = RunFolder(Path(config.run.dir).expanduser()), Ranks()
    with opened_run(config, inputs, folder) as (step, recorder):
        data = QuestionDataModule(config, inputs, hardware, ranks)
        module = MaskedTraining(config, data, hardware, ranks, folder, step)
        callbacks: list[Callback] = [
            LogProgress(module, recorder, inputs),
            SaveCheckpoints(module),
            AnswerHoldout(module, recorder, data),
        ]
        trainer = fit(module, data, callbacks, hardware, config.train.steps)
        exit_if_stopped(module.stop_request.number, module.step, ranks)
        ranks.on_first(lambda: _export(config, folder))
        if inputs.final_split is None:
            notice("Nothing is evaluated, as data.path has only the training questions.")
            return None
        device = trainer.strategy.root_device
        del trainer, callbacks, module, data  # The trained weights and the optimiser make room.
        gc.collect()
        writer = MaskedWriter(folder.path, config, device)
        out = folder.evaluations / inputs.final_split
        evaluation = evaluate_answers(writer, config, out, writer.identity, ranks)
        if not ranks.is_first:
            return None
        record_final(recorder, evaluation.report, config.train.steps)
        return evaluation


def _export(config: Config, folder: RunFolder) -> None:
    step = step_to_export(folder, config)
    fine_tune = find_fine_tune(folder.checkpoint(step))
    assert fine_tune, "this run wrote it"
    fine_tune.config = config
    fine_tune.origin["trained_to"] = config.train.steps
    save_fine_tune(folder.model, fine_tune)
    held = "adapters" if fine_tune.model["lora"] else "weights"
    notice(f"Wrote the averaged {held} of step {step:,} to {folder.model}")
