"""A training run from start to end: check, fit, export, evaluate."""

from __future__ import annotations

from pathlib import Path

from lightning.pytorch import Callback

from radi.config.keys import with_absolute_paths
from radi.config.schema import Config
from radi.console import is_first_process, notice
from radi.evaluation.doctor import warn_of_missing_metrics
from radi.generation.evaluating import Evaluation, evaluate
from radi.generation.loaded import DiffusionGenerator
from radi.generation.locating import open_model
from radi.models.storage import save_model
from radi.runs.folder import RunFolder
from radi.runs.ranks import Ranks
from radi.training.best import step_to_export
from radi.training.callbacks.holdout import EvaluateHoldout
from radi.training.callbacks.progress import LogProgress
from radi.training.callbacks.saving import SaveCheckpoints
from radi.training.checks import advice, check_settings
from radi.training.data_module import RetrievalDataModule
from radi.training.fitting import exit_if_stopped, fit, opened_run, record_final
from radi.training.hardware import resolve_hardware
from radi.training.inputs import read_inputs
from radi.training.module import DiffusionTraining
from radi.training.starting import check_init


def train(config: Config) -> Evaluation | None:
    """Train or resume. The first process gets the final evaluation, if the data has a split for it.

    A stop by a signal raises SystemExit, with 128 plus the signal's number, once it has saved.
    """
    config = with_absolute_paths(config)
    check_settings(config)
    hardware, inputs = resolve_hardware(config.train), read_inputs(config)
    folder, ranks = RunFolder(Path(config.run.dir).expanduser()), Ranks()
    if is_first_process() and not folder.saved_steps():
        check_init(config)
    with opened_run(config, inputs, folder) as (step, recorder):
        for note in advice(config):
            notice(note)
        if inputs.final_split:
            warn_of_missing_metrics(config.eval.metrics, config.eval.protocol)
        elif inputs.train:
            notice("data.path has no dev split, so the run ends without a final evaluation.")
        data = RetrievalDataModule(config, inputs, hardware, ranks)
        module = DiffusionTraining(config, data, hardware, ranks, folder, step)
        # In this order: a checkpoint follows its log row, and precedes its slow evaluation.
        callbacks: list[Callback] = [
            LogProgress(module, recorder, inputs),
            SaveCheckpoints(module),
            EvaluateHoldout(module, recorder, data),
        ]
        trainer = fit(module, data, callbacks, hardware, config.train.steps)
        exit_if_stopped(module.stop_request.number, module.step, ranks)
        ranks.on_first(lambda: _export(config, folder))
        if inputs.final_split is None:
            return None
        stored = open_model(folder.path, config.eval.weights)
        generator = DiffusionGenerator(stored, config, trainer.strategy.root_device)
        evaluation = evaluate(generator, folder.evaluations / inputs.final_split, ranks)
        if not ranks.is_first:
            return None
        record_final(
            recorder, evaluation.report, config.train.steps, unfiltered=generator.unfiltered
        )
        return evaluation


def _export(config: Config, folder: RunFolder) -> None:
    step = step_to_export(folder, config)
    stored = open_model(folder.checkpoint(step), "ema")
    stored.config = config
    stored.origin["trained_to"] = config.train.steps
    save_model(folder.model, stored)
    notice(f"Wrote the averaged weights of step {step:,} to {folder.model}")
